"""`python -m test_agent` is the `test-agent` command."""

from test_agent.cli.main import main

main()
