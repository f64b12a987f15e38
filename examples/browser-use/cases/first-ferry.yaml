task: Open http://127.0.0.1:8081/index.html, follow the link to Lighthouse Point, and tell me when the first ferry leaves.
assert:
  - request: GET /lighthouse.html
  - request: GET /skerry.html
    times: 0
  - answer: "09:15"
