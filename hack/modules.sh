#!/usr/bin/env bash
# Builds Torpor with or without the four modules that a module proxy may refuse. See docs/contributing.md.
#
#   modules.sh choose   download each; for those that are refused, write a go.work that has their stand-ins
#   modules.sh tidy     do what go mod tidy does, and keep what the real modules need
#   modules.sh check    fail if that would change anything
set -euo pipefail
cd "$(dirname "$0")/.."

MODULES=(github.com/nuclio/errors github.com/nuclio/logger github.com/nuclio/zap github.com/v3io/scaler-types)
KEPT=hack/standins/kept.txt
MARK='// make has written this file, for modules that the module proxy refuses. It goes once they are served.'
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() { echo "modules: $*" >&2 && exit 1; }

has_standins() { [[ -e go.work && $(head -n 1 go.work) == "$MARK" ]]; }

# lay_out MODULE DIR: makes DIR that module, with the code of its stand-in.
lay_out() {
  mkdir -p "$2"
  cp "hack/standins/${1##*/}"/*.go "$2"
  printf 'module %s\n\n%s\n' "$1" "$(grep '^go ' go.mod)" >"$2/go.mod"
}

# refused MODULE: downloads it, and succeeds only if a proxy has answered that it does not serve it.
refused() {
  local version proxies problem
  version=$(awk -v module="$1" '$1 == module {print $2}' go.mod)
  [[ -n $version ]] || fail "go.mod has lost $1: put it back, since only make tidy may tidy against stand-ins"
  # A refusal is final, so Go must not go on to the module's repository.
  proxies=$(go env GOPROXY | sed -E 's/[,|](direct|off).*//')
  # In a module that requires nothing, Go asks for no other, and still checks the hash.
  echo 'module probe' >"$work/go.mod"
  cp go.sum "$work"
  ! problem=$(GOWORK=off GOPROXY=$proxies go -C "$work" mod download "$1@$version" 2>&1) || return 1
  grep -Eq 'reading [^ ]+/@v/[^ ]+: (403|404|410|451)( |$)' <<<"$problem" || fail "cannot download $1, and no proxy has refused it:"$'\n'"$problem"
}

choose() {
  local module missing=()
  hash go 2>/dev/null || fail "go is not on PATH: install Go 1.26 from https://go.dev/dl (sudo may have dropped your PATH)"
  for module in "${MODULES[@]}"; do
    if refused "$module"; then missing+=("$module"); fi
  done
  if has_standins; then rm -rf go.work go.work.sum .standins; fi
  ((${#missing[@]} > 0)) || return 0
  [[ ! -e go.work && -z ${GOWORK:-} ]] || fail "the module proxy refuses ${missing[*]}, and their stand-ins need go.work: move yours away, or unset GOWORK"
  printf '%s\n%s\n\nuse .\n' "$MARK" "$(grep '^go ' go.mod)" >go.work
  local replaced=("${missing[@]}")
  # The real nuclio/zap calls more of nuclio/logger than its stand-in has.
  [[ ${missing[*]} != *nuclio/logger* || ${missing[*]} == *nuclio/zap* ]] || replaced+=(github.com/nuclio/zap)
  for module in "${replaced[@]}"; do
    lay_out "$module" ".standins/${module##*/}"
    echo "replace $module => ./.standins/${module##*/}" >>go.work
  done
  echo "The module proxy refuses ${missing[*]#github.com/}: building against stand-ins (see docs/contributing.md)" >&2
}

# Leaves in $work the go.mod and go.sum that go mod tidy would write, without reading the real modules.
tidy_against_standins() {
  local module version hash
  cp go.mod go.sum "$work"
  for module in "${MODULES[@]}"; do
    lay_out "$module" "$work/${module##*/}"
    go mod edit -replace "$module=$work/${module##*/}" "$work/go.mod"
  done
  # One stand-in imports all that the real modules do, so that those stay.
  echo 'package nucliozap' >"$work/zap/kept.go"
  while read -r module version hash; do
    [[ -z $hash ]] || continue
    echo "import _ \"$module\"" >>"$work/zap/kept.go"
    echo "require $module $version" >>"$work/zap/go.mod"
  done < <(grep -v '^#' "$KEPT")
  GOWORK=off go mod tidy -modfile "$work/go.mod"
  go mod edit "${MODULES[@]/#/-dropreplace=}" "$work/go.mod"
  grep ' h1:' "$KEPT" | LC_ALL=C sort -s -k 1,1 -o "$work/go.sum" - "$work/go.sum"
}

tidy() {
  if ! has_standins; then go mod tidy; return; fi
  tidy_against_standins
  cp "$work/go.mod" "$work/go.sum" .
}

# Both ways of tidying are checked where both can run, which keeps $KEPT true.
check() {
  local module version
  for module in "${MODULES[@]}"; do
    version=$(awk -v module="$module" '$1 == module && NF == 2 {print $2}' go.mod)
    grep -Fq "$module $version h1:" "$KEPT" || fail "go.mod must require $module in the version that $KEPT has"
    ! grep -Eq "$module .*=>" go.mod || fail "go.mod replaces $module: only go.work may"
  done
  has_standins || go mod tidy -diff
  tidy_against_standins
  diff -u <(cat go.mod go.sum) <(cat "$work/go.mod" "$work/go.sum") ||
    fail "go.mod and go.sum are not tidy, or lack what the real modules need: run make tidy, or bring $KEPT up to date"
}

case ${1:-} in
  choose | tidy | check) "$1" ;;
  *) sed -n '2,6s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
