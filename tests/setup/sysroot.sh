#!/bin/bash
# Usage: sysroot.sh amd64|arm64 LIST...
# Unpacks the Debian 12 packages that these files list, and all that they need, into one folder of
# the cache, and prints it. It is what a cross compiler links with, and a guest's whole system.
set -euo pipefail

# shellcheck source=tests/setup/debian.sh
source "$(dirname "$0")/debian.sh"

architecture=$1
shift
mapfile -t packages < <(sed -E 's/ *#.*//; /^$/d' "$@" | sort -u)

make_sysroot() {
    local link

    use_archive bookworm "$architecture"
    unpack_with_dependencies files "${packages[@]}"
    # A link from the root would lead a linker to this machine's own library.
    find files/usr -type l -lname '/*' | while read -r link; do
        ln -sfnr "files$(readlink "$link")" "$link"
    done
    # What the packages' scripts would have made.
    mkdir -p files/etc
    printf '%s\n' root:x:0:0::/root:/bin/bash nobody:x:65534:65534::/:/bin/false >files/etc/passwd
    printf '%s\n' root:x:0: nogroup:x:65534: >files/etc/group
    [[ ! -e files/usr/bin/mawk ]] || ln -s mawk files/usr/bin/awk
    if [[ -e files/usr/bin/python3 ]]; then
        /usr/bin/python3 -m compileall -q -s files -p / -x /tests?/ files/usr/lib/python3* >&2 || :
    fi
}

cached "sysroots/$architecture-$(echo "${packages[*]}" | cksum | cut -d ' ' -f 1)" make_sysroot
