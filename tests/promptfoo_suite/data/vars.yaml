shop: Oak Books
reply: "{{ shop }} is open"
