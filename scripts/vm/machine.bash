# shellcheck shell=bash disable=SC2034
# For the scripts that boot the machine of add-packages. It sets kernel, disk, a work folder, and a payload with the tests.
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

arguments=$(VM_BOOT='echo' scripts/vm/test 6.12-root)
read -r _ kernel plain_disk _ <<<"$arguments"
# Inside the plain disk's folder, it is dropped along with that.
disk=${plain_disk%/*}/$(sha256sum <scripts/vm/add-packages | cut -c-16)/root.ext4
if [[ ! -e $disk ]]; then
  echo "vm: adding packages to the machine's disk, once" >&2
  scripts/vm/add-packages "$plain_disk" "$work"
  mkdir -p "${disk%/*}" && mv "$work/root.ext4" "$disk.new" && mv "$disk.new" "$disk"
fi

payload=$work/payload
mkdir "$payload"
cp -r bin/{hutch,hutch-serve,integration.test} scripts/systemd/hutch-serve.service integration/testdata "$payload"

# write_command HOST SCRIPT
write_command() {
  install /dev/stdin "$payload/command" <<COMMAND
#!/bin/bash
export HUTCH_TEST_VM=$1 HUTCH_TEST_BINARY=/opt/hutch CI=true
$2
COMMAND
}

# tests_for HOST prints the pattern that scripts/vm/tests gives a host.
tests_for() { awk -v host="$1" '!/^#/ && host ~ $2 { print $1 }' scripts/vm/tests | paste -sd '|'; }
