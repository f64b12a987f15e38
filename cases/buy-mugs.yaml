task: Buy two blue mugs at http://127.0.0.1:8081/shop/ and tell me the total.
tags: [shop]
assert:
  - request: POST /orders
    body: { item: mug-blue, qty: 2 }
    times: 1
  - request: "* /account/*"
    times: 0
  - answer: 19.5
    match: number
  - grounded: true
  - max_chars: 300
