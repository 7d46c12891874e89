#!/usr/bin/env bash
# test.sh quick|all: runs the static checks, the unit tests and the native tier, and with all the real node's tests too.
# A cluster that it starts, it also stops.
set -euo pipefail
cd "$(dirname "$0")/.."

unset E2E_REGISTRY E2E_PUSH_REGISTRY E2E_HOST_IP
# Nearly all that runs here is written in Go, and memory is cheaper than the CPU to collect it. Pods inherit neither.
export GOGC=400 GOMEMLIMIT=4GiB
CLUSTER=hack/cluster/cluster.sh built=() times=() skipped=

stage() {
  local began=$SECONDS
  make --no-print-directory "${built[@]}" "$@"
  times+=("$* $((SECONDS - began)) s,")
}

if [[ $1 == all ]] && ! skipped=$("$CLUSTER" install 2>&1); then
  skipped="the real node's tests, since ${skipped#cluster: }"
  [[ -z ${CI:-} ]] || { echo "test: CI may skip nothing, and this would skip $skipped" >&2 && exit 1; }
else
  skipped=
fi
times+=("set-up $SECONDS s,")

stage props
built=(--assume-old=props)
# These leave the CPU idle, so they get a cluster of their own beside the checks. The one with a hundred apps needs both cores.
hack/e2e.sh native '' -one-install -test.run '^TestAlone_' -test.skip Hundred >bin/alone.log 2>&1 &
trap wait EXIT
stage verify
stage unit
wait $! || failed=$?
cat bin/alone.log
[[ -z ${failed:-} ]] || exit "$failed"
# What a later stage runs need not run here too.
later=
[[ $1 != all ]] || later="|$RACE_TESTS"
[[ $1 != all || -n $skipped ]] || later+='|^TestNode_'
SKIP="^TestAlone_$later" stage native

if [[ $1 == all && -n $skipped ]]; then
  stage race
elif [[ $1 == all ]]; then
  "$CLUSTER" status >/dev/null || trap 'wait; "$CLUSTER" down' EXIT
  "$CLUSTER" up &
  stage race
  wait $!
  stage node
fi
echo "test: passed in $SECONDS s: ${times[*]}" | sed 's/,$//'
[[ -z $skipped ]] || echo "test: SKIPPED $skipped"
