name: agent-regression

on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:
    inputs:
      model:
        description: A pinned model id. Leave it empty for the suite's own.
        type: string
        required: false

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}

jobs:
  agent-regression:
    runs-on: ubuntu-latest
    timeout-minutes: 60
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
      # Ubuntu forbids the user namespace that Chromium's sandbox needs.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/cache/restore@v5
        with:
          path: .test-agent/history.sqlite
          key: test-agent-history-all-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: test-agent-history-all-
      - name: Use the gate once a baseline is committed
        run: |
          if [ -e baselines/pass-rates/default.json ]; then
            echo "GATE=--gate=regression" >> "$GITHUB_ENV"
          else
            echo "::notice title=test-agent::With no baseline, any failure is red. To make one, run 'test-agent live --repeat 10' and 'test-agent accept', and commit baselines/pass-rates/default.json."
          fi
      - run: >-
          test-agent all ${GATE:+"$GATE"} --require-live --retries 1 --triage --out "$RUNNER_TEMP/run"
          --html "$RUNNER_TEMP/run/report.html" --junit "$RUNNER_TEMP/run/junit.xml"
        env:
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          LP_HTTP_PROXY: ${{ secrets.LP_HTTP_PROXY }}
          LP_MODEL: ${{ inputs.model }}
      # Also after a failure, which the next night must know of. A cache cannot be replaced, so each has its own key.
      - if: ${{ always() }}
        uses: actions/cache/save@v5
        with:
          path: .test-agent/history.sqlite
          key: test-agent-history-all-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: agent-regression
          path: ${{ runner.temp }}/run
          retention-days: 30
