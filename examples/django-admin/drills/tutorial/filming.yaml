type: drill_suite
description: The same site, for tutorials, which have a suite of their own
suite_config:
  base_url: http://localhost:8090
  configure:
    - python app/manage.py reset
  services:
    - name: web
      setup: python app/manage.py runserver 8090 --noreload
      ready_check: { type: http, url: "http://127.0.0.1:8090/status", pattern: '"ready": *true', interval: 0.1 }
