#!/bin/sh
# install_config.sh FILE FOLDER, for meson install: an operator's own config is left as it is.
set -eu
target=${DESTDIR:-}$2/$(basename "$1")
[ -e "$target" ] || install -D -m 644 "$1" "$target"
