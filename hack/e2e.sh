#!/usr/bin/env bash
# e2e.sh FLAG...: runs the tests in test/e2e, with go test's flags, where the cluster can be reached.
set -euo pipefail
cd "$(dirname "$0")/.."

where=(-exec "$PWD/hack/cluster/cluster.sh run")
if [[ -n ${E2E_REGISTRY:-} ]]; then
  : "${KUBECONFIG:?give the path of the kubeconfig of a cluster that the tests may break}"
  : "${E2E_HOST_IP:?give the address at which pods reach this machine}"
  where=()
fi
# The guest is slow, and starts pods no faster for being given more at once.
exec hack/tools.sh go test -tags cluster -race -count 1 -v -parallel 6 -timeout 45m "${where[@]}" ./test/e2e "$@"
