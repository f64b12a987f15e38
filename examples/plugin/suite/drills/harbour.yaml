type: drill_suite
description: The harbour office's pages
suite_config:
  base_url: http://127.0.0.1:8081
