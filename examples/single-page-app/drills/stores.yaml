type: drill_suite
description: The stores app. The numbered drills were recorded from scenarios, and need no suite.
suite_config:
  base_url: http://127.0.0.1:8092
login: log_in
steps:
  log_in:
    - args: { tool: browser_navigate, url: / }
    - args:
        tool: browser_fill_form
        fields:
          - { selector: "[name=user]", value: bosun }
          - { selector: "[name=password]", value: tide-and-time }
    - args: { tool: browser_click, selector: button }
      assert: { element_exists: Export CSV }
  restock:
    - args: { tool: http_request, method: POST, url: /api/restock, user: browser }
    - args: { tool: browser_navigate, url: / }
