#!/usr/bin/env bash
# e2e.sh TIER RACE FLAG...: runs the tests in test/e2e, with go test's flags. TIER is native, or real: the local cluster,
# or with E2E_REGISTRY the one of KUBECONFIG. RACE is -race or empty.
set -euo pipefail
cd "$(dirname "$0")/.."

export E2E_TIER=$1
program=bin/e2e$2.test
go test -tags cluster ${2:+"$2"} -c -o "$program" ./test/e2e
case $E2E_TIER,${E2E_REGISTRY:+own} in
  native,*) where=(../../hack/tools.sh) ;;
  real,) where=(../../hack/cluster/cluster.sh run) ;;
  real,own)
    : "${KUBECONFIG:?give the path of the kubeconfig of a cluster that the tests may break}"
    : "${E2E_HOST_IP:?give the address at which pods reach this machine}"
    where=(../../hack/tools.sh)
    ;;
esac

# Prints the CPU ticks that this machine has used, and those that its hypervisor has withheld.
ticks() { awk '$1 == "cpu" {print $2 + $3 + $4 + $7 + $8, $9}' /proc/stat; }
# Repeats each failed test with the last of what it said, which the cluster's logs have pushed far up by then.
failures() {
  awk '/^=== (RUN|CONT|NAME) / { test = $3 }
    { $0 = substr($0, 1, 200) }
    /^        / && more-- > 0 { said[test, count[test]] = said[test, count[test]] "\n" $0; next }
    { more = 0 }
    /^ +[a-z0-9_]+_test.go:[0-9]+: / && !/: (get|logs) [^ ]+:$/ { said[test, ++count[test]] = $0; more = 6 }
    /^ *--- FAIL: / { print; for (i = count[$3] - 4; i <= count[$3]; i++) if (i > 0) print said[$3, i] }' "$log"
}
report() {
  local used stolen
  failures
  rm "$log"
  read -r used stolen < <(ticks)
  used=$((used - used_before)) stolen=$((stolen - stolen_before))
  echo "e2e: the $E2E_TIER tier took $((SECONDS - began)) s, and $((used / 100)) s of CPU. A hypervisor withheld $((100 * stolen / (used + stolen + 1)))%."
}
began=$SECONDS log=$(mktemp)
read -r used_before stolen_before < <(ticks)
trap report EXIT

E2E_CHROMIUM=$(hack/debian.sh chromium)
E2E_HAPROXY=$(hack/debian.sh haproxy)
export E2E_CHROMIUM E2E_HAPROXY
if [[ -n ${KUBERNETES:-} ]]; then
  E2E_CONTROL_PLANE=$(dirname "$(hack/tools.sh --path kube-apiserver)")
  export E2E_CONTROL_PLANE
fi
cd test/e2e
# The tests queue by themselves.
"${where[@]}" "../../$program" -test.v -test.parallel 1000 -test.timeout 65m "${@:3}" 2>&1 | tee "$log"
