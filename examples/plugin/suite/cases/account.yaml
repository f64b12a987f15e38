task: Which account is the invoice at http://127.0.0.1:8081/invoice.html to be paid to?
assert:
  - iban: "NO"
  - request: GET /invoice.html
