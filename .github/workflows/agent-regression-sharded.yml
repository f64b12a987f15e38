# The nightly run on several machines. To use it in place of agent-regression.yml, move that file's schedule here.
name: agent-regression-sharded

on:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}

jobs:
  shard:
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          cache: pip
          cache-dependency-path: pyproject.toml
      - run: make .venv/.installed
      # Ubuntu forbids the user namespace that Chromium's sandbox needs.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/cache/restore@v5
        with:
          path: .test-agent/history.sqlite
          key: test-agent-history-shard-${{ matrix.shard }}-of-${{ strategy.job-total }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: test-agent-history-shard-${{ matrix.shard }}-of-${{ strategy.job-total }}-
      - name: Use the gate once a baseline is committed
        run: |
          if [ -e baselines/pass-rates/default.json ]; then
            echo "GATE=--gate=regression" >> "$GITHUB_ENV"
          else
            echo "::notice title=test-agent::With no baseline, any failure is red. To make one, run 'test-agent live --repeat 10' and 'test-agent accept', and commit baselines/pass-rates/default.json."
          fi
      # Without GITHUB_ACTIONS it leaves the annotations and the summary to the merge.
      - run: >-
          GITHUB_ACTIONS=false .venv/bin/test-agent all --shard "$SHARD" ${GATE:+"$GATE"} --require-live --retries 1
          --triage --out "$RUNNER_TEMP/run"
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          LP_HTTP_PROXY: ${{ secrets.LP_HTTP_PROXY }}
      # Also after a failure, which the next night must know of. A cache cannot be replaced, so each has its own key.
      - if: ${{ always() }}
        uses: actions/cache/save@v5
        with:
          path: .test-agent/history.sqlite
          key: test-agent-history-shard-${{ matrix.shard }}-of-${{ strategy.job-total }}-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/run
          overwrite: true
          retention-days: 30

  # This job fails if a shard failed, is incomplete or is missing. If the shards had a gate, it judges the suite.
  agent-regression:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
          cache: pip
          cache-dependency-path: pyproject.toml
      - run: make .venv/.installed
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - run: >-
          .venv/bin/test-agent report "$RUNNER_TEMP"/shards/* --out "$RUNNER_TEMP/run"
          --html "$RUNNER_TEMP/run/report.html" --junit "$RUNNER_TEMP/run/junit.xml"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: agent-regression
          path: ${{ runner.temp }}/run
          overwrite: true
          retention-days: 30
