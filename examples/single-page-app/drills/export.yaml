type: drill
suite: stores
description: The download lists the stock.
nodes:
  - use: restock
  - name: add
    args: { tool: http_request, method: POST, url: /api/items, body: '{"name": "Rope", "count": 4}', user: browser }
  - name: download
    args: { tool: browser_download, selector: "#export" }
    assert:
      - contains: Fender,6
      - contains: Rope,4
      - jq: $step.filename == "stores.csv"
