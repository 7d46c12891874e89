#!/usr/bin/env bash
# Runs the static checks, the unit tests and the cluster's tests. A cluster that it starts, it also stops.
set -euo pipefail
cd "$(dirname "$0")/.."

unset E2E_REGISTRY E2E_PUSH_REGISTRY E2E_HOST_IP
hack/cluster/cluster.sh check
hack/cluster/cluster.sh status >/dev/null || trap 'hack/cluster/cluster.sh down' EXIT
hack/apt.sh chromium busybox=busybox-static
hack/tools.sh true
# Setting the cluster up mostly waits for downloads, so it goes beside the checks.
hack/cluster/cluster.sh up &
checked=0
make verify unit || checked=$?
wait $!
((checked == 0)) || exit "$checked"
make e2e
