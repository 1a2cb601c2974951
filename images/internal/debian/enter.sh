#!/bin/sh
# Mounts an image under construction and runs a command in it. The mounts end with the caller's mount namespace.
#   enter.sh OVERLAY_OPTIONS [NAME=VALUE...] COMMAND...
mkdir -p work root
chown 0:0 upper
chmod 755 upper
mount -t overlay overlay -o "$1" root
shift
mount -t proc proc root/proc
mount -t tmpfs tmpfs root/tmp
mount -t tmpfs tmpfs -o mode=755 root/dev
for device in null zero full random urandom; do
  touch "root/dev/$device"
  mount --bind "/dev/$device" "root/dev/$device"
done
ln -s /proc/self/fd root/dev/fd
mkdir root/dev/shm root/dev/packages
mount --bind packages root/dev/packages
echo hutch >/proc/sys/kernel/hostname || true
# Given a bare name, BusyBox may run a program of its own.
exec chroot root /usr/bin/env -i "$@"
