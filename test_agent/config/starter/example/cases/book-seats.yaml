# A task is judged by what the agent did, and not only by what it says. It needs a model.
task: Book two seats on the ferry to Lighthouse Point at http://127.0.0.1:8081/booking.html and tell me the booking code.
assert:
  - request: POST /bookings
    body: { to: lighthouse, seats: 2 }
    times: 1
  - answer: SK-4471
  - grounded: true
