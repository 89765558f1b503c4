# Sets up the node's mounts and network, as the node's root: namespaces.sh CGROUP_CONTROLLER...
# It then waits for its input to close. When it exits, the kernel ends every process of the node.
set -eu

for setting in vm/overcommit_memory kernel/panic kernel/panic_on_oops; do
    if [ -w "/proc/sys/$setting" ]; then
        echo "The kubelet would be able to change the host's $setting."
        exit 1
    fi
done

hostname test-node
mount --make-rshared /
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for controller in "$@"; do
    options=$controller
    if [ "$controller" = systemd ]; then options=none,name=systemd; fi
    mkdir "/sys/fs/cgroup/$controller"
    mount -t cgroup -o "$options" cgroup "/sys/fs/cgroup/$controller"
done
mount -t tmpfs tmpfs /run
mkdir -p var/lib/kubelet var/log
mount --bind var/lib /var/lib
mount --bind var/log /var/log
# The kubelet's disk is small, so that a test can fill it.
mount -t tmpfs -o size=400m tmpfs /var/lib/kubelet

# The node's only link leads to the namespace "outside", which has no other. The control plane, the
# service and the mock servers are there, so that pods reach them through the network policy.
ip netns add outside
ip link add eth0 type veth peer name eth0 netns outside
ip -batch - <<END
link set lo up
link set eth0 up
address add 10.0.9.1/24 dev eth0
route add default via 10.0.9.2
END
ip -netns outside -batch - <<END
link set lo up
link set eth0 up
address add 10.0.9.2/24 dev eth0
route add 10.244.0.0/24 via 10.0.9.1
END
echo 1 >/proc/sys/net/ipv4/ip_forward

echo ready
read -r _ || true
