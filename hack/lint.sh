#!/usr/bin/env bash
# Runs golangci-lint. Its cache has findings with their files' paths, and it reads those files again for their nolint
# comments. So all checkouts take turns under one path, or one would fail on the findings of another that is gone.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd -P) home=/var/tmp/torpor-lint-cache-$UID

mkdir -p "$home"
exec 9>"$home/lock"
flock 9
ln -sfn "$checkout" "$home/checkout"
cd "$home/checkout"
export GOLANGCI_LINT_CACHE=$home/cache
lint() { "$checkout/hack/tools.sh" golangci-lint run --path-mode abs "$@" | sed "s,^$home/checkout/,,"; }
lint "$@"
cd test/flux
GOWORK=off lint
