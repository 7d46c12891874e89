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

# Prints the CPU ticks that this machine has used, and those that its hypervisor has withheld.
ticks() { if [[ -r /proc/stat ]]; then awk '$1 == "cpu" {print $2 + $3 + $4 + $7 + $8, $9}' /proc/stat; else echo 0 0; fi; }
report_steal() {
  local used stolen
  read -r used stolen < <(ticks)
  used=$((used - used_before)) stolen=$((stolen - stolen_before))
  echo "e2e: a hypervisor withheld $((100 * stolen / (used + stolen + 1)))% of the CPU that this machine asked for"
}
read -r used_before stolen_before < <(ticks)
trap report_steal EXIT

# The guest is slow, and starts pods no faster for being given more at once.
hack/tools.sh go test -tags cluster -race -count 1 -v -parallel 6 -timeout 65m "${where[@]}" ./test/e2e "$@"
