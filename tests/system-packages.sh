#!/bin/sh
# The tests use a browser, Node.js, a C compiler, and the libraries that SUMO's binaries link to.
# As root on Debian this installs what is missing; anyone else is told what to install.
set -eu

missing=""
for pair in chromium:chromium node:nodejs npm:npm cc:gcc unshare:util-linux git:git; do
    command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
if command -v dpkg >/dev/null; then
    for package in libc6-dev libgl1 libxrender1 libxext6 libatomic1; do
        dpkg -s "$package" >/dev/null 2>&1 || missing="$missing $package"
    done
fi

[ -n "$missing" ] || exit 0
if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
else
    echo "Some tests will fail until these are installed (Debian's names):$missing" >&2
fi
