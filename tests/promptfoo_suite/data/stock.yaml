title: Émile
price: 12.0
tags: [new, null]
