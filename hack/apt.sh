#!/usr/bin/env bash
# apt.sh PROGRAM[=PACKAGE]...: installs Debian's package of each program that is missing.
set -euo pipefail
PATH=$PATH:/usr/sbin

missing=()
for wanted in "$@"; do hash "${wanted%=*}" 2>/dev/null || missing+=("${wanted#*=}"); done
((${#missing[@]} > 0)) || exit 0
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
