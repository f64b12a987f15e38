type: drill
suite: stores
description: The download lists the stock.
nodes:
  - use: restock
  - name: download
    args: { tool: browser_download, selector: "#export" }
    assert:
      - contains: Fender,6
      - jq: $step.filename == "stores.csv"
