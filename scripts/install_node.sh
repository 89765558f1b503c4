#!/usr/bin/env bash
# The container runtime and network tools of the test node: install_node.sh FOLDER. Needs Debian.
set -euo pipefail
mkdir -p "$1" && cd "$1"

if ! command -v apt-get >/dev/null; then
    echo "The test node's programs come from Debian's packages, and there is no apt-get here." >&2
    exit 1
fi
options=(-qq -o Acquire::http::Timeout=60 -o APT::Sandbox::User=root)
# Only CI changes the system. Elsewhere, the package lists are the developer's own.
if [ -n "${CI:-}" ]; then apt-get update "${options[@]}"; fi

# They are unpacked and not installed, because installing containerd would start it on the host.
echo "Unpacking containerd, runc, the CNI plugins, iptables and Docker into $1 ..."
apt-get download "${options[@]}" containerd runc libseccomp2 containernetworking-plugins catatonit \
    iptables libip4tc2 libip6tc2 libxtables12 libnftnl11 libmnl0 ipset libipset13 \
    conntrack libnetfilter-conntrack3 libnfnetlink0 docker.io libdevmapper1.02.1
for package in ./*.deb; do dpkg-deb --extract "$package" root && rm "$package"; done
