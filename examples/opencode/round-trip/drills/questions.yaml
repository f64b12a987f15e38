type: drill_suite
description: The agent's own pages, so there is nothing to start
