#!/bin/sh
# A sandbox is thrown away, so pip may install beside the system's packages, whoever runs it.
rm -f /usr/lib/python3*/EXTERNALLY-MANAGED
site=$(python3 -c 'import site; print(site.getsitepackages()[0])')
mkdir -p "$site"
chown 1000:1000 "$site" /usr/local /usr/local/bin /usr/local/etc /usr/local/include /usr/local/lib /usr/local/share /usr/local/man/

# This would import a part of setuptools at every start. Importing setuptools has the same effect.
rm -f /usr/lib/python3/dist-packages/distutils-precedence.pth
python3 -m compileall -q /usr/lib/python3*/ >/dev/null || true
