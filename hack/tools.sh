#!/usr/bin/env bash
# tools.sh CMD...: runs CMD with the tools that it needs on PATH, and first installs those from conda-forge if need be.
# With --path, it prints where CMD is instead.
set -euo pipefail

find=()
[[ $1 != --path ]] || { find=(which) && shift; }
case $1 in
  helm | crane) kit=ship packages=(kubernetes-helm=4.2.0 crane) ;;
  golangci-lint | shellcheck) kit=lint packages=(golangci-lint=2.12.2 shellcheck=0.11.0) ;;
  tsc) kit=typescript packages=(typescript=5.9.3) ;;
  psql | pg_config) kit=postgres packages=(postgresql=18.6) ;;
  mysqld) kit=mysql packages=(mysql-server=9.6.0) ;;
  kube-apiserver) kit=kubernetes-$KUBERNETES packages=("kubernetes-server=$KUBERNETES") ;;
  llama-server) kit=llama packages=('llama.cpp=9222=cpu*') ;;
  argocd) kit=argocd packages=(argocd-cli=3.4.3) ;;
  *) kit=cluster packages=(kubernetes-server=1.34.3 kubernetes-client=1.34.3 kubernetes-helm=4.2.0 etcd coredns crane
    traefik=3.7.1 nginx=1.31.1 prometheus=2.34.0 redis-server=8.8.0) ;;
esac
tools=/var/tmp/torpor-$kit-$UID
installed() { [[ $(cat "$tools/installed" 2>/dev/null) == "${packages[*]}" ]]; }
installed || {
  flock 9
  hash micromamba 2>/dev/null || { echo "micromamba is not on PATH: install it from https://mamba.readthedocs.io" >&2 && exit 1; }
  if ! installed; then
    rm -rf "$tools"
    micromamba create -y -q -p "$tools" -c conda-forge "${packages[@]}" >&2
    echo "${packages[*]}" >"$tools/installed"
  fi
} 9>"$tools.lock"
CONDA_PREFIX=$tools PATH=$tools/bin:$tools/sbin:$PATH exec "${find[@]}" "$@"
