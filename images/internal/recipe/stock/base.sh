#!/bin/sh
# Nothing of the host stays: not its name, its name servers or its logs.
rm -f /etc/hostname /etc/resolv.conf /etc/machine-id
find /var/lib/apt/lists /var/cache/apt /var/log /dev -mindepth 1 ! -type d -delete
rm -f /var/cache/debconf/*-old /var/lib/dpkg/*-old

localedef --no-archive -i en_US -f UTF-8 en_US.UTF-8
# The first packages are unpacked before dpkg can leave these out.
find /usr/share/doc /usr/share/man /usr/share/info -type f ! -name copyright -delete
find /usr/share/man -type l -delete
find /usr/share/locale -mindepth 2 -delete
