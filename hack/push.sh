#!/usr/bin/env bash
# push.sh NAME DIR ENTRYPOINT: pushes DIR to the local cluster under a tag of its content, and prints the tag.
set -euo pipefail

tag=$(find "$2" -type f -print0 | sort -z | xargs -0 cat | sha256sum | cut -c 1-12)
"$(dirname "$0")/cluster/cluster.sh" push "$1:$tag" "$2" "$3"
echo "$tag"
