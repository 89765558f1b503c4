#!/usr/bin/env bash
# Programs that conda-forge lacks: install_debian.sh FOLDER. Needs Debian or Ubuntu.
set -euo pipefail
mkdir -p "$1/bin" && cd "$1"

if ! command -v apt-get >/dev/null; then
    echo "No apt-get here: put prometheus, promtool, alertmanager, amtool, tinyproxy and chromium on PATH." >&2
    exit 1
fi
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }
apt() { "$@" -qq -o Acquire::http::Timeout=60 -o APT::Sandbox::User=root; }

# Only CI changes the system. Elsewhere, package lists and a browser are the developer's own.
if [ -n "${CI:-}" ]; then
    apt as_root apt-get update
    command -v chromium google-chrome >/dev/null ||
        apt as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y chromium >/dev/null
fi

# Unpacked and not installed, which would start them as services on every address.
echo "Unpacking Prometheus, Alertmanager and Tinyproxy into $1 ..."
packages=(prometheus prometheus-alertmanager tinyproxy-bin)
if apt-cache show promtool 2>/dev/null | grep -q '^Package'; then packages+=(promtool); fi
apt apt-get download "${packages[@]}"
for package in ./*.deb; do dpkg-deb --extract "$package" . && rm "$package"; done
ln -sf ../usr/bin/{prometheus,promtool,amtool,tinyproxy} bin/
ln -sf ../usr/bin/prometheus-alertmanager bin/alertmanager
