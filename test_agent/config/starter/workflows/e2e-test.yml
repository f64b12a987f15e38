name: e2e-test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  agent-deterministic:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # test-agent is not on PyPI. Set this repository variable to its git URL, as git+https://HOST/PATH@COMMIT.
      - run: pip install "${SOURCE:?set the repository variable TEST_AGENT_SOURCE}"
        env:
          SOURCE: ${{ vars.TEST_AGENT_SOURCE }}
      # Ubuntu forbids the user namespace that --sealed and Chromium's sandbox need.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: test-agent deterministic --sealed --out "$RUNNER_TEMP/run"
      # `test-agent update-golden --from` takes this folder.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: agent-deterministic
          path: ${{ runner.temp }}/run
          retention-days: 14
