#!/usr/bin/env bash
# rootfs.sh DIR PROGRAM...: lays out an image in DIR, with the programs in /bin and the libraries that they load.
# The autoscaler needs the C library to load a plugin.
set -euo pipefail

root=$1
shift
rm -rf "$root"
mkdir -p "$root/bin"
cp "$@" "$root/bin"
for file in $(ldd "$@" | grep -o '[[:space:]]/[^ ]*' | sort -u) /etc/ssl/certs/ca-certificates.crt; do
  [[ ! -e $file ]] || cp --dereference --parents "$file" "$root"
done
chmod -R a+rX "$root"
