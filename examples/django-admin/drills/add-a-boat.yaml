type: drill
suite: admin
description: A boat that is added in the browser shows on the page, over HTTP and in the database
drill_config: { tags: [smoke] }
parameters:
  - { boat: Petrel, rig: Sail }
  - { boat: "Ada's Folly", rig: Motor }
nodes:
  - name: open_the_form
    args: { tool: browser_navigate, url: /admin/harbour/boat/add/ }
    assert: { type: element_exists, expected: Log in }
  - name: give_the_name
    args: { tool: browser_type, selector: "#id_username", text: admin }
  - name: log_in
    args: { tool: browser_type, selector: "#id_password", text: tide-and-time, submit: true }
    assert: { type: element_exists, expected: Add boat }
  - name: describe_the_boat
    args:
      tool: browser_fill_form
      fields:
        - { selector: "#id_name", value: "{{boat}}" }
        - { selector: "#id_rig", value: "{{rig}}" }
        - { selector: "#id_moored", value: yes }
  - name: save
    args: { tool: browser_click, selector: "input[name=_save]" }
    assert:
      - { type: contains, source: snapshot, expected: was added successfully }
      - { type: element_exists, expected: "{{boat}}" }

  - name: find_the_row
    args:
      tool: sql_query
      database: .state/db.sqlite3
      query: SELECT id, moored FROM harbour_boat WHERE name = '{{boat}}'
    assert: { type: jq, expected: "length == 1 and .[0].moored == 1" }
    save: { id: ".[0].id" }

  - name: get_a_token
    args: { tool: http_request, user: admin, url: /admin/login/ }
    save: { csrf: $step.cookies.csrftoken }
  - name: log_in_over_http
    args:
      tool: http_request
      user: admin
      method: POST
      url: /admin/login/?next=/admin/harbour/boat/{{id}}/history/
      body: username=admin&password=tide-and-time&csrfmiddlewaretoken={{csrf}}
    assert:
      - { type: exit_code, expected: 200 }
      - { type: regex, expected: "<td>Added\\.</td>" }
