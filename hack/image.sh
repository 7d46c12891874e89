#!/usr/bin/env bash
# image.sh ARCHIVE VERSION LDFLAGS ARCH...: builds the image for each ARCH, as one OCI archive. It needs no Docker.
# Its program is static, so it loads no plugin: the Dockerfile builds one that does.
set -euo pipefail
cd "$(dirname "$0")/.."

archive=$1 version=$2 ldflags=$3 work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/layout/blobs/sha256" "$(dirname "$archive")"
pack() { tar --sort name --mtime @0 --owner 0 --group 0 --numeric-owner -C "$1" -c "${@:2}"; }
digest() { sha256sum "$1" | cut -c 1-64; }

# blob TYPE: stores its input, and prints the fields that describe it.
blob() {
  local file
  file=$(mktemp -p "$work")
  cat >"$file"
  printf '"mediaType": "application/vnd.oci.image.%s", "size": %d, "digest": "sha256:%s"' "$1" "$(wc -c <"$file")" "$(digest "$file")"
  install -m 644 "$file" "$work/layout/blobs/sha256/$(digest "$file")"
}

manifests=
for arch in "${@:4}"; do
  CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -ldflags "$ldflags" -o "$work/image" ./cmd/image
  hack/rootfs.sh "$work/root" "$work/image" torpor autoscaler dlx
  pack "$work/root" . >"$work/layer"
  layer=$(gzip -n <"$work/layer" | blob layer.v1.tar+gzip)
  config=$(blob config.v1+json <<END
{"architecture": "$arch", "os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:$(digest "$work/layer")"]},
 "config": {"User": "65532:65532", "Entrypoint": ["/bin/torpor"], "Labels": {"org.opencontainers.image.version": "$version"}}}
END
  )
  manifest=$(blob manifest.v1+json <<<"{\"schemaVersion\": 2, \"mediaType\": \"application/vnd.oci.image.manifest.v1+json\", \"config\": {$config}, \"layers\": [{$layer}]}")
  manifests+="${manifests:+, }{$manifest, \"platform\": {\"architecture\": \"$arch\", \"os\": \"linux\"}}"
done
index=$(blob index.v1+json <<<"{\"schemaVersion\": 2, \"mediaType\": \"application/vnd.oci.image.index.v1+json\", \"manifests\": [$manifests]}")
echo "{\"schemaVersion\": 2, \"manifests\": [{$index, \"annotations\": {\"org.opencontainers.image.ref.name\": \"$version\"}}]}" >"$work/layout/index.json"
echo '{"imageLayoutVersion": "1.0.0"}' >"$work/layout/oci-layout"
pack "$work/layout" oci-layout index.json blobs >"$archive"
