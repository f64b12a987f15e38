type: drill
suite: stores
description: A note, which is written in a frame, is saved.
nodes:
  - use: restock
  - name: open
    args: { tool: browser_click, selector: text=Anchor }
  - name: write
    args: { tool: browser_type, selector: "[name=note]", text: Needs paint, submit: true }
    assert:
      - element_exists: Saved the note on Anchor
      - db: SELECT id FROM items WHERE note = 'Needs paint'
