#!/guest/busybox sh
# shellcheck shell=dash
# The first process of a guest: mounts everything, runs /guest/command and powers off.
# The command's output, errors and exit status leave by three virtio ports.
set -e
export PATH=/guest

# Leave the initramfs, where a test could not use pivot_root.
if [ "$1" != moved ]; then
    /guest/busybox --install -s /guest
    mkdir /new
    mount -t tmpfs -o mode=755 root /new
    cp -a /init /guest /*bin /lib* /new
    exec switch_root /new /init moved
fi

mkdir -p /proc /sys /dev /tmp /run /root /var/tmp
chmod 1777 /var/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
mount -t tmpfs tmp /tmp
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t bpf bpf /sys/fs/bpf
mount -t tracefs tracefs /sys/kernel/tracing
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
while read -r module; do
    insmod "/guest/modules/$module.ko"
done </guest/modules/order
while read -r tag folder; do
    mkdir -p "$folder"
    mount -t 9p -o trans=virtio,msize=512000,cache=loose "$tag" "$folder"
done </guest/shares
ip link set lo up
echo 1 >/sys/devices/system/cpu/cpu1/online

port() {
    echo /dev/vport*p"$1"
}
until [ -e "$(port 3)" ]; do
    sleep 0.05
done
# A port opens only once, which would break >/dev/stderr.
mkfifo /guest/out /guest/err
cat /guest/out >"$(port 1)" &
out=$!
cat /guest/err >"$(port 2)" &
err=$!

set +e
env -i HOME=/root LANG=C.UTF-8 PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin \
    /bin/bash /guest/command </dev/null >/guest/out 2>/guest/err
status=$?

# Whatever the command left running in the guest would hold the pipes open.
for process in /proc/[0-9]*; do
    case ${process#/proc/} in
    1 | "$out" | "$err") ;;
    *) kill -9 "${process#/proc/}" ;;
    esac
done
wait "$out" "$err"
sync
echo "$status" >"$(port 3)"
reboot -f
