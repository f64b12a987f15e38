type: drill
suite: stores
description: An item is deleted only when the dialog is confirmed.
nodes:
  - use: restock
  - name: ask
    args: { tool: browser_click, selector: 'tr:has-text("Fender") [title=Delete]' }
  - name: cancel
    args: { tool: browser_handle_dialog, accept: false }
    assert:
      - contains: Delete Fender?
      - { request: "DELETE /api/items/{id}", times: 0 }
  - name: ask_again
    args: { tool: browser_click, selector: 'tr:has-text("Fender") [title=Delete]' }
  - name: confirm
    args: { tool: browser_handle_dialog, accept: true }
    assert:
      - status_code: DELETE /api/items/{id} 200
      - element_exists: Anchor
      - { not_contains: Fender, source: snapshot }
