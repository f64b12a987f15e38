type: drill
description: What is imported is also exported
scenario: scenarios/02-import-and-export.md
scenario_digest: fd0f80d8b17e2e56
preconditions:
  server_state: fresh
  fixtures: []
drill_config:
  tags: []
  timeout: 900
  auto_wait: true
  auto_wait_timeout: 5000
nodes:
  - name: step_1_http_request
    args:
      tool: http_request
      method: POST
      url: /api/login
      user: browser
      body: '{"user": "bosun", "password": "tide-and-time"}'
    assert:
      - type: exit_code
        expected: 200
  - name: step_1_navigate
    args:
      tool: browser_navigate
      url: /
    assert:
      - type: element_exists
        expected: Anchor
  - name: step_2_file_upload
    args:
      tool: browser_file_upload
      paths:
        - files/delivery.csv
      selector: '#import'
    assert:
      - type: element_exists
        expected: Imported 2 items
  - name: step_3_download
    args:
      tool: browser_download
      selector: '#export'
    assert:
      - type: contains
        expected: Shackle,12
  - name: assertions_after_step_3
    args:
      tool: check_result
    assert:
      - type: db
        expected: SELECT id FROM items WHERE name = 'Bucket'
