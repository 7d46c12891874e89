#!/usr/bin/env bash
# push.sh NAME DIR ENTRYPOINT: pushes DIR as a test's image, under a tag of its content, and prints the tag.
# It goes to the local cluster, or to E2E_PUSH_REGISTRY or E2E_REGISTRY if one is set.
set -euo pipefail
hack=$(dirname "$0") registry=${E2E_PUSH_REGISTRY:-${E2E_REGISTRY:-}}
read -ra crane <<<"crane ${CRANE_ARGS:-}"

tag=$(find "$2" -type f -print0 | sort -z | xargs -0 cat | sha256sum | cut -c 1-12)
if [[ -z $registry ]]; then
  "$hack/cluster/cluster.sh" push "$1:$tag" "$2" "$3"
else
  tar -C "$2" --owner 0 --group 0 -cf "$2.tar" .
  # The tag is set last, so that no node pulls the image without its entrypoint.
  image=$registry/$1:$tag
  "$hack/tools.sh" "${crane[@]}" append --oci-empty-base -f "$2.tar" -t "$image-layer" >&2
  "$hack/tools.sh" "${crane[@]}" mutate "$image-layer" -t "$image" --set-platform linux/amd64 --entrypoint "$3" --env PATH=/bin >&2
fi
echo "$tag"
