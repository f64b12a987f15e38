type: drill
suite: filming
description: Registering a first boat
drill_config:
  mode: tutorial
  scenes:
    - { id: welcome, visual_kind: avatar, voiceover: Welcome to the harbour office., hold_ms: 2000 }
    - { id: find, drill_node: find_the_register, visual_description: "The start page, with Add highlighted" }
    - { id: add, drill_node: name_the_boat, visual_description: "The form, and then the list" }
nodes:
  - name: open_app
    args: { tool: browser_navigate, url: /admin/ }
  - name: give_the_name
    args: { tool: browser_type, selector: "#id_username", text: admin }
  - name: log_in
    args: { tool: browser_type, selector: "#id_password", text: tide-and-time, submit: true }

  - name: find_the_register
    narration: Every boat has an entry in the register. Choose Add to make one.
    hold_ms: 1500
    args: { tool: browser_highlight, selector: ".model-boat .addlink", label: Add a boat }
    assert: { type: element_exists, expected: Boats }
  - name: open_the_form
    hold_ms: 800
    args: { tool: browser_click, selector: ".model-boat .addlink" }

  - name: name_the_boat
    narration: Give its name and its rig, and save.
    args: { tool: browser_type, selector: "#id_name", text: Petrel, slowly: true }
  - name: choose_the_rig
    args: { tool: browser_select_option, selector: "#id_rig", values: [Sail] }
  - name: save
    hold_ms: 1500
    args: { tool: browser_click, selector: "input[name=_save]" }
    assert: { type: element_exists, expected: "Boats in the register: 1" }
