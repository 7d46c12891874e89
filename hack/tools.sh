#!/usr/bin/env bash
# tools.sh CMD...: runs CMD with the checkers and the tests' servers on PATH, and first installs them if need be.
set -euo pipefail

packages=(golangci-lint=2.12.2 shellcheck=0.11.0 kubernetes-helm=4.2.0 nginx=1.31.1 prometheus=2.34.0 redis-server=8.8.0)
tools=/var/tmp/torpor-tools-$UID
if [[ $(cat "$tools/installed" 2>/dev/null) != "${packages[*]}" ]]; then
  hash micromamba 2>/dev/null || { echo "micromamba is not on PATH: install it from https://mamba.readthedocs.io" >&2 && exit 1; }
  rm -rf "$tools"
  micromamba create -y -q -p "$tools" -c conda-forge "${packages[@]}" >&2
  echo "${packages[*]}" >"$tools/installed"
fi
PATH=$PATH:$tools/bin:$tools/sbin
[[ ! -x $tools/bin/$1 ]] || exec "$tools/bin/$1" "${@:2}"
exec "$@"
