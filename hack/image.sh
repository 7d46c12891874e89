#!/usr/bin/env bash
# image.sh LAYOUT NAME [ARCH...]: builds an image as the OCI layout LAYOUT, and writes a tag of its content to LAYOUT.tag.
# It needs no Docker. torpor is the image that is shipped and tested. Its program is static, so it loads no plugin: the
# Dockerfile builds one that does. The others are for tests. VERSION and LDFLAGS come from make.
set -euo pipefail
cd "$(dirname "$0")/.."

layout=$1 name=$2 archs=("${@:3}") work=$(mktemp -d) options=()
((${#archs[@]} > 0)) || archs=("$(go env GOARCH)")
trap 'rm -rf "$work"' EXIT

# static PACKAGE NAME...: lays out a Go program. It is kept, so that Go need not link it again.
static() {
  local program=bin/linux-$arch/$name/$2
  CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -ldflags "${LDFLAGS:?run this through make}" -o "$program" "$1"
  hack/rootfs.sh "$work/$arch" "$program" "${@:3}"
}

# torpor lays out the program that is all of Torpor's parts, and the placeholder beside it.
torpor() {
  CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -ldflags '-s -w' -o "bin/linux-$arch/$name/placeholder" ./cmd/placeholder
  static ./cmd/image image torpor autoscaler dlx
  cp "bin/linux-$arch/$name/placeholder" "$work/$arch/bin"
}

# last_release takes the last release out of git's history, lays out its program, and leaves its chart in bin/last.
last_release() {
  local source=$work/source
  rm -rf bin/last && mkdir -p bin/last "$source"
  git archive 25058ca | tar -x -C "$source"
  [[ ! -e .standins ]] || cp -r go.work .standins "$source"
  CGO_ENABLED=0 GOARCH=$arch go -C "$source" build -o image ./cmd/image
  hack/rootfs.sh "$work/$arch" "$source/image" torpor autoscaler dlx
  mv "$source/charts" bin/last && rm -rf "$source"
}

busybox() {
  local program applets
  program=$(hack/debian.sh busybox)
  mapfile -t applets < <("$program" --list | grep -x '[a-z]*' | grep -vx busybox)
  hack/rootfs.sh "$work/$arch" "$program" "${applets[@]}"
}

# add PROGRAM...: lays out programs beside those that are there.
add() {
  for program in "$@"; do hack/rootfs.sh "$work/part" "$program" && cp -a "$work/part/." "$work/$arch"; done
  rm -rf "$work/part"
}

# postgres lays out the server, initdb, psql, pg_isready and a shell. They look for their other files where they were installed.
postgres() {
  local home root=$work/$arch
  home=$(dirname "$(hack/tools.sh pg_config --bindir)")
  busybox
  add "$home"/bin/{postgres,initdb,psql,pg_isready}
  mkdir -p "$root/etc" "$root$home"/{share,lib}
  cp -r "$home"/share/{*.bki,*.sql,*.sample,sql_features.txt,extension,timezonesets,tsearch_data,zoneinfo} "$root$home/share"
  cp "$home"/lib/{plpgsql,dict_snowball}.so "$root$home/lib"
  echo 'postgres:x:65532:65532::/tmp:/bin/sh' >"$root/etc/passwd"
}

# llama lays out llama.cpp's server, and five generated models.
llama() {
  add "$(hack/tools.sh --path llama-server)"
  for model in qwen gemma llama mistral phi; do
    mkdir -p "$work/$arch/models/$model"
    go run ./test/sample/cmd -model "$model" -gguf "$work/$arch/models/$model/$model.gguf"
  done
}

haproxy() {
  local home
  home=$(dirname "$(hack/debian.sh haproxy)")
  LD_LIBRARY_PATH=$(find "$home" -name 'lib*.so*' -printf '%h:') add "$home/usr/sbin/haproxy"
}

for arch in "${archs[@]}"; do
  case $name in
    torpor) torpor; options=(-entrypoint /bin/torpor -user 65532:65532 -version "$VERSION") ;;
    last) last_release; options=(-entrypoint /bin/torpor -user 65532:65532) ;;
    sample) static ./test/sample/cmd sample; options=(-entrypoint /bin/sample) ;;
    redis) add "$(hack/tools.sh --path redis-server)" "$(hack/tools.sh --path redis-cli)"; options=(-entrypoint /bin/redis-server) ;;
    etcd) add "$(hack/tools.sh --path etcd)"; options=(-entrypoint /bin/etcd) ;;
    haproxy) haproxy; options=(-entrypoint /bin/haproxy) ;;
    llama) llama; options=(-entrypoint /bin/llama-server) ;;
    postgres) postgres; options=(-entrypoint /bin/sh) ;;
    busybox) busybox; options=(-entrypoint /bin/sh) ;;
    pause) busybox; options=(-entrypoint '/bin/sleep 2147483647') ;;
    commandless) busybox ;;
    *) echo "image.sh: there is no image $name" >&2 && exit 2 ;;
  esac
done

# Compressing takes seconds, so an image is packed again only when something that goes into it has changed.
inputs=$({ echo "${options[*]}" && cat hack/image/main.go go.sum && tar -C "$work" --sort name --mtime @0 -c .; } | cksum)
[[ $(cat "$layout.inputs" 2>/dev/null) != "$inputs" ]] || exit 0
mkdir -p "$(dirname "$layout")" && rm -f "$layout.inputs"
for arch in "${archs[@]}"; do options+=("$arch=$work/$arch"); done
go run ./hack/image -layout "$layout" "${options[@]}" >"$layout.tag"
echo "$inputs" >"$layout.inputs"
