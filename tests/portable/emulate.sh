#!/bin/bash
# Usage: emulate.sh SYSROOT COMMAND...
# Runs a command where arm64 programs, and those that they start, run under qemu-user. The rule for
# that is in a user namespace of its own, which needs Linux 6.7, so the machine's rules don't change.
set -euo pipefail

# With qemu's own option for a sysroot, a program that opens / would get that folder.
libraries=lowerdir=/usr/lib:$1/usr/lib
shift
# The start of an ELF file for arm64, whether it is position-independent or not.
magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'

# Signatures are made by a method that is quick to emulate.
# shellcheck disable=SC2016 # the inner shell expands them
QEMU_CPU=max,pauth-impdef=on exec unshare --user --map-root-user --mount sh -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    printf %s "$0" >/proc/sys/fs/binfmt_misc/register
    mount -t overlay -o "$1" none /usr/lib
    shift
    exec "$@"' ":arm64:M::$magic:$mask:$(command -v qemu-aarch64):P" "$libraries" "$@"
