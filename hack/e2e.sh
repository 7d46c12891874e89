#!/usr/bin/env bash
# e2e.sh FLAG...: runs the tests in test/e2e, with go test's flags, where the local cluster can be reached.
set -euo pipefail
cd "$(dirname "$0")/.."

# The guest is slow, and starts pods no faster for being given more at once.
exec hack/tools.sh go test -tags cluster -race -count 1 -v -parallel 6 -timeout 45m \
  -exec "$PWD/hack/cluster/cluster.sh run" ./test/e2e "$@"
