#!/usr/bin/env bash
# Shows an app going to sleep and being woken by a request. Everything that it says is read from the cluster.
set -euo pipefail
cd "$(dirname "$0")/.."

NAMESPACE=torpor-demo CLUSTER=hack/cluster/cluster.sh
cluster() { "$CLUSTER" "$@"; }
kube() { cluster run kubectl --namespace "$NAMESPACE" "$@"; }
torpor() { cluster run bin/torpor --namespace "$NAMESPACE" "$@"; }
step() { printf '\n== %s\n' "$*"; }
pods() { kube get pods --selector app=shop --output name | wc -l; }
selector() { kube get service shop --output 'jsonpath={.spec.selector}'; }

# await PHASE: prints each phase that the app passes on its way to PHASE.
await() {
  local last='' line now deadline=$((SECONDS + 240))
  until [[ $last == "$1" ]]; do
    ((SECONDS < deadline)) || { torpor why shop; echo "demo: the app did not become $1" >&2; exit 1; }
    line=$(torpor status shop | tail -n 1)
    read -r _ now _ <<<"$line"
    [[ $now == "$last" ]] || echo "$line"
    last=$now
    sleep 0.5
  done
}

# eventually CMD...: waits until CMD succeeds.
eventually() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "demo: gave up on: $*" >&2; exit 1; }
    sleep 0.5
  done
}

request() {
  local began=${EPOCHREALTIME/[.,]/} answer
  answer=$(cluster run busybox wget -q -O - "http://$address/") || return
  local took=$(((${EPOCHREALTIME/[.,]/} - began) / 1000))
  printf 'GET http://%s/ -> "%s" in %d.%03d s\n' "$address" "$answer" $((took / 1000)) $((took % 1000))
}

no_pods() { (($(pods) == 0)); }
handed_back() { [[ $(selector) == "$original" ]]; }

clean_up() {
  trap '' INT TERM
  step "Cleaning up"
  if [[ $was_up == false ]]; then
    cluster down
  else
    cluster run helm uninstall torpor --namespace "$NAMESPACE" --no-hooks --ignore-not-found >/dev/null || true
    cluster run kubectl delete namespace "$NAMESPACE" --ignore-not-found --timeout 2m >/dev/null || true
  fi
}

cluster check
was_up=true
cluster status >/dev/null || was_up=false
trap clean_up EXIT
trap 'exit 130' INT TERM

step "Setting up (the first time takes a few minutes)"
hack/quietly.sh "Building Torpor" make images
hack/quietly.sh "Installing the cluster's tools" "$CLUSTER" install
hack/quietly.sh "Starting a local cluster" "$CLUSTER" up
hack/quietly.sh "Pushing the images" hack/push.sh torpor sample
hack/quietly.sh "Installing Torpor" "$CLUSTER" run helm upgrade --install torpor charts/torpor --namespace "$NAMESPACE" --create-namespace \
  --wait --timeout 5m --set clusterWide=false,settle=3s,image.repository=local.test/torpor --set-string image.tag="$(<bin/images/torpor.tag)"
sed "s/TAG/$(<bin/images/sample.tag)/" hack/demo.yaml |
  hack/quietly.sh "Deploying a sample app" "$CLUSTER" run kubectl --namespace "$NAMESPACE" apply --filename -
hack/quietly.sh "Waiting for its pod" "$CLUSTER" run kubectl --namespace "$NAMESPACE" rollout status deployment/shop --timeout 3m
address=$(kube get service shop --output 'jsonpath={.spec.clusterIP}')
original=$(selector)

step "The app answers"
eventually request 2>/dev/null
echo "pods: $(pods), Service selector: $original"

step "torpor enable shop --idle-after 20s"
torpor enable shop --idle-after 20s
await Asleep
eventually no_pods
echo "pods: $(pods), Service selector: $(selector)"

step "One request wakes it, and is answered"
request

step "The Service is handed back"
await Awake
eventually handed_back
echo "pods: $(pods), Service selector: $(selector)"
