#!/usr/bin/env bash
# bench.sh REGEXP: runs the benchmarks that match, each on a new local cluster, and prints their figures.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin

hack/cluster/cluster.sh check
(($(nproc) >= 2)) || { echo "bench: this needs two cores, one for the proxy and one for its load" >&2 && exit 1; }
hack/apt.sh wrk haproxy nginx=nginx-light
E2E_CHROMIUM=$(hack/debian.sh chromium)
export E2E_CHROMIUM
go test -tags cluster -c -o bin/bench.test ./test/bench
trap 'hack/cluster/cluster.sh down' EXIT

echo "| Figure: median (range) | Torpor | Baseline | Ratio |"
echo "|---|---|---|---|"
for name in OnTheNode OwnPartOfAWake Relay Held ManyApps GivingWay Plan Commands Page SharedLabel TenThousandApps Limits; do
  [[ $name =~ $1 ]] || continue
  hack/cluster/cluster.sh down
  if [[ $name == OnTheNode ]]; then
    make --silent deploy HELM_ARGS=--set=settle=3s >/dev/null
  elif [[ $name =~ Plan|Commands|Page|SharedLabel|TenThousandApps ]]; then
    # The control plane has a hundred thousand writes to make, and its speed is no part of these figures.
    GOGC=400 ETCD_UNSAFE_NO_FSYNC=true hack/cluster/cluster.sh up --control-plane >/dev/null
  else
    hack/cluster/cluster.sh up --control-plane >/dev/null
  fi
  (cd test/bench && ../../hack/cluster/cluster.sh run ../../bin/bench.test -test.bench "$name" -test.benchtime 1x -test.timeout 60m) |
    grep --line-buffered -Ev '^(goos|goarch|pkg|cpu):|^PASS|ns/op$'
done
for name in Placeholder Stack Switch; do
  [[ $name =~ $1 ]] || continue
  hack/cluster/cluster.sh down
  make --silent props >/dev/null
  hack/e2e.sh native '' -one-install -test.run "^TestCostOfA$name" 2>&1 | grep -E '^(\||--- FAIL)'
done
