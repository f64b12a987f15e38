#!/usr/bin/env bash
# The baseline: a bash-and-jq runner of the deterministic layer, for the suite in the current folder.
set -euo pipefail

"$PYTHON" -m http.server 8081 --bind 127.0.0.1 --directory fixtures >/dev/null 2>&1 &
server=$!
trap 'kill "$server"' EXIT
for _ in {1..50}; do
  curl --silent --fail --output /dev/null http://127.0.0.1:8081/ && break
  sleep 0.2
done

for script in scripts/*.js; do
  result=$("$LPD" agent "$script" | jq -S .)
  golden=$(jq -S . "golden/$(basename "$script" .js).json")
  diff <(echo "$golden") <(echo "$result")
done
