"""The entry point of `test-agent` and `python -m test_agent`."""

import signal


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C during the imports shows no traceback
    from test_agent.cli.main import main

    main()


if __name__ == "__main__":
    main()
