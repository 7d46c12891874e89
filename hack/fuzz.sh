#!/usr/bin/env bash
# fuzz.sh TIME PATTERN: runs each fuzz test whose name matches for a time. An input that fails is left in testdata.
set -euo pipefail
cd "$(dirname "$0")/.."
grep -ro --include '*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | grep -E ":func .*($2)" | while IFS=: read -r file declaration; do
  go test -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "$1" "$(dirname "$file")" | tail -n 20
done
