task: Kindly greet the harbour master.
assert:
  - answer: Good morning
