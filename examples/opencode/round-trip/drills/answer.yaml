type: drill
suite: questions
description: What the user types into the agent's question page reaches the agent
drill_config: { timeout: 240, step_timeout: 120 }
nodes:
  - name: make_up_a_name
    args: { tool: shell_command, command: "echo Petrel-$$" }
    save: { boat: . }
  - name: start
    args:
      tool: agent_start
      task: Ask me what my boat is called, with the tool ask_user. Then tell me its name.
      turns: scripts/turns/drill/answer.json
  - name: see_the_question
    args: { tool: browser_wait_for, url: /questions/, selector: "input[name=answer]" }
    assert: { type: regex, source: snapshot, expected: "(?i)boat" }
  - name: answer
    args: { tool: browser_type, selector: "input[name=answer]", text: "{{boat}}", submit: true }
  - name: hear_the_agent
    args: { tool: agent_wait }
    assert: { type: contains, expected: "{{boat}}" }
