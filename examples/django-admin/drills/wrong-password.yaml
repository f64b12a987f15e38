type: drill
suite: admin
description: Without the password, neither a browser nor a plain request gets in
nodes:
  - name: ask_over_http
    args: { tool: http_request, url: /admin/harbour/boat/, follow_redirects: no }
    assert: { type: exit_code, expected: 302 }
  - name: open_the_site
    args: { tool: browser_navigate, url: /admin/ }
  - name: guess
    args:
      tool: browser_fill_form
      fields: [{ selector: "#id_username", value: admin }, { selector: "#id_password", value: a guess }]
  - name: log_in
    args: { tool: browser_press_key, key: Enter }
    assert:
      - { type: contains, source: snapshot, expected: Please enter the correct username and password }
      - { type: not_contains, source: snapshot, expected: Site administration }
