#!/bin/sh
# Builds one Go file without the go command, which checks its cache for longer than the compiler and the linker work.
#   build-go.sh LISTS PROGRAM SOURCE COMMAND...
# LISTS is the folder that says where the standard library's packages are. If this way fails, or a setting could make
# its result differ, COMMAND runs in its place. So every message is the go command's own.
lists=$1 program=$2 source=$3
shift 3

is_plain() {
  [ -z "$GOFLAGS$GOOS$GOARCH$GOAMD64$GOARM64$GOEXPERIMENT$GOFIPS140$GOROOT$GOENV$GOWORK$GO111MODULE" ] || return
  [ "$CGO_ENABLED" = 0 ] && [ ! -e "${XDG_CONFIG_HOME:-$HOME/.config}/go/env" ] || return
  [ "$(command -v go)" = /usr/local/go/bin/go ] || return
  dir=$PWD/
  while [ -n "$dir" ]; do
    dir=${dir%/*}
    [ ! -e "$dir/go.mod" ] && [ ! -e "$dir/go.work" ] || return
  done
}

build() {
  "$lists/tools/compile" -p main -complete -nolocalimports -importcfg "$lists/public" -pack -o "$program.a" "$source" &&
    GOROOT=/usr/local/go "$lists/tools/link" -importcfg "$lists/all" -buildmode=exe -s -w -o "$program" "$program.a"
}

is_plain && build >/dev/null 2>&1 && exit
exec "$@"
