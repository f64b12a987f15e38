type: drill
description: An item is added, gets a note, and is deleted again
scenario: scenarios/01-add-and-delete.md
scenario_digest: 6a0259f65919185b
preconditions:
  server_state: running
  fixtures: []
drill_config:
  tags: []
  timeout: 900
  auto_wait: true
  auto_wait_timeout: 5000
nodes:
  - name: step_1_navigate
    args:
      tool: browser_navigate
      url: /
  - name: step_1_fill_form
    args:
      tool: browser_fill_form
      fields:
        - value: bosun
          selector: input[name="user"]
        - value: tide-and-time
          selector: input[name="password"]
  - name: step_1_click
    args:
      tool: browser_click
      selector: button:text-is("Log in")
    assert:
      - type: element_exists
        expected: Export CSV
  - name: step_2_fill_form
    args:
      tool: browser_fill_form
      fields:
        - value: Lantern
          selector: input[name="name"]
        - value: '3'
          selector: input[name="count"]
  - name: step_2_click
    args:
      tool: browser_click
      selector: button:text-is("Add")
    assert:
      - type: element_exists
        expected: Lantern
      - type: contains
        expected: 3 on board
        source: snapshot
  - name: step_3_type
    args:
      tool: browser_type
      text: Brass
      submit: true
      selector: iframe[title="Note"] >> internal:control=enter-frame >> input[name="note"]
    assert:
      - type: element_exists
        expected: Saved the note on Lantern
  - name: step_3_snapshot
    args:
      tool: browser_snapshot
    save:
      item: $step.url | split("/") | last
  - name: step_3_http_request
    args:
      tool: http_request
      url: /api/items/{{item}}
      user: browser
    assert:
      - type: exit_code
        expected: 200
      - type: jq
        expected: .note == "Brass"
  - name: step_4_click
    args:
      tool: browser_click
      selector: a:text-is("All stores")
  - name: step_4_click_2
    args:
      tool: browser_click
      selector: tr:has-text("Lantern") button[title="Delete"]
  - name: step_4_handle_dialog
    args:
      tool: browser_handle_dialog
      accept: true
    assert:
      - type: element_exists
        expected: Deleted one item
      - type: not_contains
        expected: Lantern
        source: snapshot
  - name: assertions_after_step_4
    args:
      tool: check_result
    assert:
      - type: status_code
        expected: POST /api/items 201
      - type: status_code
        expected: DELETE /api/items/{id} 200
      - type: db
        expected: SELECT count(*) = 0 FROM items WHERE name = 'Lantern'
