task: Buy a mug.
max_steps: 9
assert:
  - {answer: "19.50", match: number, tolerance: 0.01}
  - {request: POST /orders, body: {qty: 2.5}, times: {min: 1, max: 2}}
  - {tool: click, ok: true}
  - tools: [goto, click]
  - {golden: t, volatile: [.at], unordered: [.items], tolerance: {.price: 0.5}}
