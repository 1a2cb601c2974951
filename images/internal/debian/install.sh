#!/bin/sh
# Installs the packages in a folder, without the network, and leaves no log or cache behind.
#   install.sh FOLDER
set -- "$1"/*.deb
[ -e "$1" ] || exit 0

# No package may start a server.
if [ ! -e /usr/sbin/policy-rc.d ]; then
  printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
  chmod 755 /usr/sbin/policy-rc.d
  trap 'rm /usr/sbin/policy-rc.d' EXIT
fi

DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends -o APT::Sandbox::User=root \
  -o Dpkg::Use-Pty=false -o Dpkg::Options::=--force-confold -o Dpkg::Options::=--force-unsafe-io \
  -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= "$@"
rm -f /var/log/apt/* /var/log/dpkg.log /var/log/alternatives.log /var/cache/debconf/*-old /var/lib/dpkg/*-old
