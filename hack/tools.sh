#!/usr/bin/env bash
# tools.sh CMD...: runs CMD with the tools that it needs on PATH, and first installs those from conda-forge if need be.
set -euo pipefail

# Only Debian's Prometheus comes with promtool. It is unpacked, since an install would start the server.
if [[ $1 == promtool ]] && ! hash promtool 2>/dev/null; then
  unpacked=/var/tmp/torpor-promtool-$UID
  if [[ ! -x $unpacked/usr/bin/promtool ]]; then
    mkdir -p "$unpacked"
    apt-cache show prometheus >/dev/null 2>&1 || apt-get update -qq >&2
    (cd "$unpacked" && apt-get download -qq prometheus && dpkg -x prometheus_*.deb .) >&2
  fi
  exec "$unpacked/usr/bin/$1" "${@:2}"
fi

case $1 in
  helm | crane) kit=ship packages=(kubernetes-helm=4.2.0 crane) ;;
  *) kit=test packages=(golangci-lint=2.12.2 shellcheck=0.11.0 nginx=1.31.1 prometheus=2.34.0 redis-server=8.8.0) ;;
esac
# The local cluster brings these with it.
if [[ $kit == test && -n ${E2E_REGISTRY:-} ]]; then
  kit=own-cluster packages+=(kubernetes-client=1.34.3 kubernetes-helm=4.2.0 traefik=3.7.1)
fi
tools=/var/tmp/torpor-$kit-$UID
if [[ $(cat "$tools/installed" 2>/dev/null) != "${packages[*]}" ]]; then
  hash micromamba 2>/dev/null || { echo "micromamba is not on PATH: install it from https://mamba.readthedocs.io" >&2 && exit 1; }
  rm -rf "$tools"
  micromamba create -y -p "$tools" -c conda-forge "${packages[@]}" >&2
  echo "${packages[*]}" >"$tools/installed"
fi
PATH=$PATH:$tools/bin:$tools/sbin
[[ ! -x $tools/bin/$1 ]] || exec "$tools/bin/$1" "${@:2}"
exec "$@"
