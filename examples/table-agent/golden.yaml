# Model-written. A plan passes if it gives the same result as an accepted one.

- id: lookup-1
  category: lookup
  language: en
  query: What's the total revenue in Leeds?
  expected_calls:
    - {name: filter, arguments: {column: city, value: Leeds}}
    - {name: aggregate, arguments: {function: sum, column: revenue}}

- id: lookup-2
  category: lookup
  language: en
  query: Total units of tea sold in Ankara?
  expected_calls:
    - {name: filter, arguments: {column: product, value: tea}}
    - {name: filter, arguments: {column: city, value: Ankara}}
    - {name: aggregate, arguments: {function: sum, column: units}}

- id: lookup-3
  category: lookup
  language: en
  query: How many rows mention honey?
  expected_calls:
    - {name: filter, arguments: {column: product, value: honey}}
    - {name: aggregate, arguments: {function: count, column: product}}

- id: lookup-4
  category: lookup
  language: ru
  query: Какая средняя выручка в Казани?
  expected_calls:
    - {name: filter, arguments: {column: city, value: Kazan}}
    - {name: aggregate, arguments: {function: average, column: revenue}}

- id: lookup-5
  category: lookup
  language: ru
  query: Сколько всего штук кофе продано?
  expected_calls:
    - {name: filter, arguments: {column: product, value: coffee}}
    - {name: aggregate, arguments: {function: sum, column: units}}

- id: lookup-6
  category: lookup
  language: tr
  query: Ankara'da toplam ciro ne kadar?
  expected_calls:
    - {name: filter, arguments: {column: city, value: Ankara}}
    - {name: aggregate, arguments: {function: sum, column: revenue}}

- id: lookup-7
  category: lookup
  language: tr
  query: Kahve için ortalama adet nedir?
  expected_calls:
    - {name: filter, arguments: {column: product, value: coffee}}
    - {name: aggregate, arguments: {function: average, column: units}}

- id: lookup-8
  category: lookup
  language: uz
  query: Toshkentda oʻrtacha tushum qancha?
  expected_calls:
    - {name: filter, arguments: {column: city, value: Tashkent}}
    - {name: aggregate, arguments: {function: average, column: revenue}}

- id: lookup-9
  category: lookup
  language: uz
  query: Jami necha dona choy sotilgan?
  expected_calls:
    - {name: filter, arguments: {column: product, value: tea}}
    - {name: aggregate, arguments: {function: sum, column: units}}

- id: lookup-10
  category: lookup
  language: en
  trap: negation
  query: Total revenue from everything that isn't tea?
  expected_calls:
    - {name: filter, arguments: {column: product, value: tea, exclude: true}}
    - {name: aggregate, arguments: {function: sum, column: revenue}}

- id: lookup-11
  category: lookup
  language: ru
  trap: negation
  query: Общая выручка везде, кроме Ташкента?
  expected_calls:
    - {name: filter, arguments: {column: city, value: Tashkent, exclude: true}}
    - {name: aggregate, arguments: {function: sum, column: revenue}}

- id: lookup-12
  category: lookup
  language: en
  trap: no-rows
  query: What was the total revenue from honey in Kazan?
  expected_calls:
    - {name: filter, arguments: {column: city, value: Kazan}}
    - {name: filter, arguments: {column: product, value: honey}}
    - {name: aggregate, arguments: {function: sum, column: revenue}}

- id: ranking-1
  category: ranking
  language: en
  query: Which line has the best revenue?
  expected_calls:
    - {name: top, arguments: {column: revenue}}

- id: ranking-2
  category: ranking
  language: tr
  query: En yüksek ciro Ankara'da hangi üründe?
  expected_calls:
    - {name: filter, arguments: {column: city, value: Ankara}}
    - {name: top, arguments: {column: revenue}}

- id: ranking-3
  category: ranking
  language: uz
  query: Qozonda eng koʻp dona nima sotilgan?
  expected_calls:
    - {name: filter, arguments: {column: city, value: Kazan}}
    - {name: top, arguments: {column: units}}

- id: ranking-4
  category: ranking
  language: en
  query: What's the best revenue for coffee?
  expected_calls: # either is right
    - - {name: filter, arguments: {column: product, value: coffee}}
      - {name: top, arguments: {column: revenue}}
    - - {name: filter, arguments: {column: product, value: coffee}}
      - {name: aggregate, arguments: {function: max, column: revenue}}

- id: follow_up-1
  category: follow_up
  language: en
  history:
    - {role: user, content: Show me Leeds.}
    - role: assistant
      tool_calls: [{name: filter, arguments: {column: city, value: Leeds}}]
    - {role: tool, content: 3 rows}
  query: And the total units?
  expected_calls:
    - {name: aggregate, arguments: {function: sum, column: units}}

- id: follow_up-2
  category: follow_up
  language: ru
  history:
    - {role: user, content: Покажи кофе.}
    - role: assistant
      tool_calls: [{name: filter, arguments: {column: product, value: coffee}}]
    - {role: tool, content: 4 rows}
  query: А средняя выручка?
  expected_calls:
    - {name: aggregate, arguments: {function: average, column: revenue}}

- id: follow_up-3
  category: follow_up
  language: tr
  history:
    - {role: user, content: Kazan satışlarını göster.}
    - role: assistant
      tool_calls: [{name: filter, arguments: {column: city, value: Kazan}}]
    - {role: tool, content: 2 rows}
  query: Sadece çay için toplam ciro?
  expected_calls:
    - {name: filter, arguments: {column: product, value: tea}}
    - {name: aggregate, arguments: {function: sum, column: revenue}}

- id: vague-1
  category: vague
  language: en
  query: How are we doing?
  expected_clarification: true

- id: vague-2
  category: vague
  language: uz
  query: Natijalar yaxshimi?
  expected_clarification: true
