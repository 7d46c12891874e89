#!/usr/bin/env bash
# push.sh NAME...: pushes the images in bin/images, under their tags, to the local cluster, or to E2E_PUSH_REGISTRY or
# E2E_REGISTRY if one is set.
set -euo pipefail
cd "$(dirname "$0")/.."
registry=${E2E_PUSH_REGISTRY:-${E2E_REGISTRY:-}}
read -ra crane <<<"crane ${CRANE_ARGS:-}"

[[ -n $registry ]] || hack/cluster/cluster.sh up
for name in "$@"; do
  image=$name:$(<"bin/images/$name.tag")
  if [[ -z $registry ]]; then
    hack/cluster/cluster.sh push "$image" "bin/images/$name"
  else
    hack/tools.sh "${crane[@]}" push "bin/images/$name" "$registry/$image"
  fi
done
