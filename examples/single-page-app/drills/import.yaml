type: drill
suite: stores
description: An uploaded file adds its items.
nodes:
  - use: restock
  - name: upload
    args: { tool: browser_file_upload, selector: "#import", paths: [files/delivery.csv] }
    assert:
      - element_exists: Imported 2 items
      - db: SELECT id FROM items WHERE name = 'Shackle' AND count = 12
