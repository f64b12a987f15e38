type: drill
suite: app
parameters: [{word: Thanks}]
nodes:
  - args: {tool: shell_command, command: "echo {{word}}"}
    assert: {semantic: It is polite}
