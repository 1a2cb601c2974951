#!/bin/sh
# Installs the essential packages in a folder, on a system that has their files but no record of them.
#   essential.sh FOLDER
cat >/etc/dpkg/dpkg.cfg.d/hutch <<'END'
force-unsafe-io
path-exclude=/usr/share/doc/*
path-include=/usr/share/doc/*/copyright
path-exclude=/usr/share/man/*
path-include=/usr/share/man/man[1-9]
path-exclude=/usr/share/info/*
path-exclude=/usr/share/locale/*/*
END
rm -rf /usr/share/man/* # Or the alternatives would link to pages that go later.
touch /var/lib/dpkg/status /etc/fstab
DEBIAN_FRONTEND=noninteractive dpkg --install --force-depends "$1"/*.deb
