#!/bin/sh
# An ordinary call of Codex, with Playwright MCP as its browser. The preset has set its model and provider.
proxy=$1 task=$2 bin=$(dirname "$0")/node_modules/.bin
args="'--headless', '--isolated', '--proxy-server=$proxy'"
if chromium=$(command -v chromium); then args="$args, '--executable-path=$chromium'"; fi # else it uses Chrome
if [ "$(id -u)" = 0 ]; then args="$args, '--no-sandbox'"; fi

exec "$bin/codex" exec --skip-git-repo-check \
  -c "mcp_servers.playwright.command='$bin/playwright-mcp'" \
  -c "mcp_servers.playwright.args=[$args]" \
  -c mcp_servers.playwright.required=true \
  -c mcp_servers.playwright.startup_timeout_sec=60 \
  -c mcp_servers.playwright.default_tools_approval_mode=approve \
  -- "$task"
