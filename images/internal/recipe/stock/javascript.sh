#!/bin/sh
# Anyone may run "npm install -g".
mkdir -p "$NODE_PATH"
chown 1000:1000 "$NODE_PATH" /usr/local /usr/local/bin /usr/local/etc /usr/local/include /usr/local/lib /usr/local/share /usr/local/man/
