type: drill
suite: stores
description: A visitor is sent to the login page, and a wrong password keeps them there.
drill_config: { login: false }
nodes:
  - name: open
    args: { tool: browser_navigate, url: / }
    assert: { url_contains: /login.html }
  - name: name
    args: { tool: browser_type, selector: "[name=user]", text: bosun }
  - name: password
    args: { tool: browser_type, selector: "[name=password]", text: ebb-and-flow, submit: true }
    assert:
      - status_code: POST /api/login 401
      - element_exists: Wrong name or password
