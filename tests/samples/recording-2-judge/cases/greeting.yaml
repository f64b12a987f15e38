task: Greet the harbour master.
assert:
  - judge: It is polite.
