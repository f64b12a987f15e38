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
          cache: pip
          cache-dependency-path: pyproject.toml
      # Ubuntu forbids the user namespace that --sealed and Chromium's sandbox need.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test-agent LAYER=deterministic ARGS="--sealed --out $RUNNER_TEMP/run"
      # Each case must be able to fail.
      - run: make test-agent LAYER=mutate ARGS="--sealed --out $RUNNER_TEMP/mutants"
      # `test-agent update-golden --from` takes this folder.
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: agent-deterministic
          path: ${{ runner.temp }}/run
          retention-days: 14
