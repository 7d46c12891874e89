#!/usr/bin/env bash
# quietly.sh STEP CMD...: runs CMD, and prints one line for it. Its own output is shown only if it fails.
set -euo pipefail

output=$(mktemp) status=0
trap 'rm -f "$output"' EXIT
printf '%s ... ' "$1"
"${@:2}" >"$output" 2>&1 || status=$?
if ((status == 0)); then
  echo "done in $SECONDS s"
else
  echo failed
  cat "$output" >&2
fi
exit "$status"
