#!/usr/bin/env bash
# dist.sh VERSION LDFLAGS REPOSITORY TAG PLATFORM...: puts the CLI, the chart, a plain manifest and checksums in dist/.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$1 ldflags=$2 repository=$3 tag=$4 work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for platform in "${@:5}"; do
  os=${platform%/*} arch=${platform#*/} suffix=
  [[ $os != windows ]] || suffix=.exe
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -ldflags "$ldflags" -o "$work/torpor$suffix" ./cmd/torpor
  cp "$work/torpor$suffix" "$work/kubectl-torpor$suffix"
  tar --owner 0 --group 0 -czf "dist/torpor-$version-$os-$arch.tar.gz" LICENSE -C "$work" "torpor$suffix" "kubectl-torpor$suffix"
done

hack/tools.sh helm package charts/torpor --version "$version" --app-version "$version" --destination dist >/dev/null
{
  echo "# Torpor $version. Run torpor release --all before you delete it."
  printf '%s\n' 'apiVersion: v1' 'kind: Namespace' 'metadata: {name: torpor-system, labels: {pod-security.kubernetes.io/enforce: restricted}}'
  hack/tools.sh helm template torpor "dist/torpor-$version.tgz" --namespace torpor-system --no-hooks \
    --set image.repository="$repository" --set-string image.tag="$tag"
} >"dist/torpor-$version.yaml"
cd dist
sha256sum "torpor-$version"[-.]* >"torpor-${version}_checksums.txt"
