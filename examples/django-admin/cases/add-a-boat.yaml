task: >
  Open http://127.0.0.1:8091/admin/harbour/boat/add/ and log in as admin with the password tide-and-time.
  Add a sailing boat named Petrel.
assert:
  - db: SELECT 1 FROM harbour_boat WHERE name = 'Petrel' AND rig = 'sail'
  - db: SELECT 1 FROM auth_user WHERE username = 'admin'
    unchanged: true
  - request: POST /admin/harbour/boat/add/
    status: 302
    times: 1
