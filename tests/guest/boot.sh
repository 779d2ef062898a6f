#!/bin/bash
# Usage: boot.sh KERNEL 'COMMAND'
# Runs a bash command as root, at the top of the project, in a throwaway emulated guest with
# Debian's kernel and no network. The guest sees the project, /usr, /etc, /opt and the folders in
# GUEST_SHARE=DIR:DIR, all read-only, and may write only to GUEST_OUTPUT=DIR. Its exit status is the
# command's, 124 after GUEST_TIMEOUT seconds, or 125 if the guest failed. kernel.sh names the kernels.
# With GUEST_SYSTEM=DIR, which a guest of another architecture needs, its /usr and /etc are those in
# that folder.
set -euo pipefail

fail() {
    echo "boot.sh: $*" >&2
    exit 125
}

(($# == 2)) || fail "usage: boot.sh KERNEL 'COMMAND'"
here=$(dirname "$(realpath "$0")")
project=$(realpath "$here/../..")
limit=${GUEST_TIMEOUT:-900}
kernel=$("$here/kernel.sh" "$1") || exit 125
system=${GUEST_SYSTEM:-}

case $1 in
*-arm64*)
    [[ $system ]] || fail "set GUEST_SYSTEM to a folder from tests/setup/sysroot.sh"
    # Return addresses are signed, by a method that is quick to emulate.
    machine=(qemu-system-aarch64 -machine 'virt,gic-version=3' -cpu 'max,pauth-impdef=on,sve=off,sme=off')
    boot_options='console=ttyAMA0'
    ;;
*)
    machine=(qemu-system-x86_64 -cpu max)
    boot_options='console=ttyS0 tsc=reliable no_timer_check'
    ;;
esac

scratch=$(mktemp -d)
qemu=
trap '[[ -z $qemu ]] || kill "$qemu"; wait; rm -rf "$scratch"' EXIT

root=$scratch/root
mkdir -p "$root/guest"
cp -r "$(PATH=$system/usr/bin:$PATH command -v busybox)" "$kernel/modules" "$root/guest"
install -m 755 "$here/init.sh" "$root/init"
for link in /bin /sbin /lib*; do
    [[ ! -L $link ]] || cp -P "$link" "$root"
done
printf 'cd %q || exit 125\n%s\n' "$project" "$2" >"$root/guest/command"

# Sorted, so that a parent is mounted first.
shares=()
while read -r folder; do
    path=$folder
    [[ $folder != /usr && $folder != /etc ]] || path=$system$folder
    [[ -d $path ]] || fail "no such folder: $path"
    tag=share${#shares[@]}
    options=security_model=none,multidevs=remap
    [[ $folder == "${GUEST_OUTPUT:-}" ]] || options+=,readonly=on
    shares+=(-virtfs "local,path=${path//,/,,},mount_tag=$tag,$options")
    echo "$tag $folder"
done >"$root/guest/shares" < <(tr : '\n' <<<"/usr:/etc:/opt:$project:${GUEST_SHARE:-}:${GUEST_OUTPUT:-}" |
    grep . | LC_ALL=C sort -u)
(cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$scratch/initrd"

# Keep draining the guest's output even if our own reader goes away.
mkfifo "$scratch/out" "$scratch/err"
{ cat || cat >/dev/null; } <"$scratch/out" &
{ cat || cat >/dev/null; } <"$scratch/err" >&2 &

# The guest's clocks count its instructions, 2^2 ns each, so neither a busy host nor the emulator's
# own work stalls a thread in the middle of a measurement. Its CPUs take turns on one thread, and
# only fairly once it sets a timer for each tick: so it boots on one, and init.sh starts the other.
timeout --foreground --kill-after 5 "$limit" \
    "${machine[@]}" -accel tcg -icount shift=2 -smp "${GUEST_CPUS:-2}" -m 2G \
    -nodefaults -nic none -display none \
    -no-reboot -serial "file:$scratch/console" "${shares[@]}" \
    -kernel "$kernel/vmlinuz" -initrd "$scratch/initrd" \
    -append "$boot_options quiet panic=-1 maxcpus=1 cryptomgr.notests" \
    -device virtio-serial \
    -chardev file,id=out,path=/dev/fd/3 -device virtserialport,nr=1,chardev=out \
    -chardev file,id=err,path=/dev/fd/4 -device virtserialport,nr=2,chardev=err \
    -chardev "file,id=status,path=$scratch/status" -device virtserialport,nr=3,chardev=status \
    3>"$scratch/out" 4>"$scratch/err" &
qemu=$!
status=0
wait "$qemu" || status=$?
qemu=

if [[ -s $scratch/status ]]; then
    exit "$(<"$scratch/status")"
elif ((status == 124 || status == 137)); then
    echo "boot.sh: timed out after $limit s" >&2
    exit 124
fi
fail "the guest failed; its console ends:"$'\n'"$(tail -n 120 "$scratch/console")"
