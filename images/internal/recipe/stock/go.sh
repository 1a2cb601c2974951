#!/bin/sh
# hutch has put the toolchain in /usr/local/go.
cd /usr/local/go || exit
rm -rf api doc misc test
find src \( -name testdata -o -name '*_test.go' \) -prune -exec rm -rf {} +
chown -R 0:0 .
chmod -R u+w,a+rX .
chmod 755 /usr /usr/local
# Go does not index a package whose files are only seconds old.
find . -exec touch -d 2020-01-01 {} +

# Telemetry would start a process beside each go command, and leave files in the home folder, where they count as changes.
mkdir "$TEST_TELEMETRY_DIR"
echo off >"$TEST_TELEMETRY_DIR/mode"

cd /tmp || exit
go build std

# With these, the language's driver builds a single file without the go command.
lists=/usr/local/go/pkg/hutch
mkdir "$lists"
go list -export -f '{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}' std >"$lists/all"
grep -vE '^packagefile ([^=]*/)?(internal|vendor)[/=]' "$lists/all" >"$lists/public"
ln -s "$(go env GOTOOLDIR)" "$lists/tools"

mkdir -p "$GOPATH"
chmod 777 "$GOPATH"

# Each job adds to its own copy of the cache. Go touches every old entry that it uses, which would copy the entry up,
# and trims the others: a date in the future prevents both.
rm -f "$GOCACHE/trim.txt"
find "$GOCACHE" -type d -exec chmod 777 {} +
find "$GOCACHE" -type f -exec chmod 644 {} + -exec touch -d 2100-01-01 {} +
