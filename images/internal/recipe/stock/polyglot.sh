#!/bin/sh
# Each parent made these caches and owners for itself alone.
ldconfig
fc-cache --system-only --force
chown 1000:1000 /usr/local /usr/local/bin /usr/local/etc /usr/local/include /usr/local/lib /usr/local/share /usr/local/man/

# Another parent installed Python too, and so brought back what the image "python" removes.
rm -f /usr/lib/python3*/EXTERNALLY-MANAGED /usr/lib/python3/dist-packages/distutils-precedence.pth

# hutch has merged their lists of packages.
chmod a+rX /var /var/lib /var/lib/dpkg /var/lib/dpkg/status /var/lib/dpkg/triggers
