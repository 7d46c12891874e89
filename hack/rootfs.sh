#!/usr/bin/env bash
# rootfs.sh DIR PROGRAM [NAME...]: lays out an image in DIR: the program in /bin, its other names, and its libraries.
# The autoscaler needs the C library to load a plugin.
set -euo pipefail

root=$1 program=$2
rm -rf "$root"
mkdir -p "$root/bin" "$root/lib"
cp "$program" "$root/bin"
for name in "${@:3}"; do ln -s "$(basename "$program")" "$root/bin/$name"; done
for file in $(ldd "$program" 2>/dev/null | grep -o '=> /[^ ]*' | cut -c 4-); do cp --dereference "$file" "$root/lib"; done
for file in $(ldd "$program" 2>/dev/null | grep -o '^[[:space:]]/[^ ]*') /etc/ssl/certs/ca-certificates.crt; do
  [[ ! -e $file ]] || cp --dereference --parents "$file" "$root"
done
chmod -R a+rX "$root"
