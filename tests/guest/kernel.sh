#!/bin/bash
# Usage: kernel.sh NAME
# Unpacks one of Debian's kernels into the cache, without installing it, and prints its folder:
# vmlinuz, and the modules that a guest needs with their load order.
set -euo pipefail

# shellcheck source=tests/setup/debian.sh
source "$(dirname "$0")/../setup/debian.sh"

# The cloud flavours will not do: they lack 9p.
case $1 in
6.1) origin=(bookworm amd64 linux-image-amd64) ;;
6.12) origin=(bookworm amd64 linux-image-6.12-amd64) ;;
newest) origin=(trixie-backports amd64 linux-image-amd64) ;;
6.1-arm64) origin=(bookworm arm64 linux-image-arm64) ;;
6.12-arm64-16k) origin=(trixie arm64 linux-image-arm64-16k) ;;
*)
    echo "The kernels are 6.1, 6.12, newest, 6.1-arm64 and 6.12-arm64-16k." >&2
    exit 1
    ;;
esac

# Usage: dependencies PACKAGE PATTERN
dependencies() {
    apt-cache depends "$1" | awk -v want="$2" '$1 == "Depends:" && $2 ~ want { print $2 }'
}

# A module that is built in has no file.
copy_module() {
    local file dependency copy=files/modules/$1.ko
    file=$(find package -name "${1//[-_]/[-_]}.ko*")
    [[ $file && ! -e $copy ]] || return 0
    xz -dcf "$file" >"$copy"
    for dependency in $(tr '\0' '\n' <"$copy" | sed -n 's/^depends=//p' | tr , ' '); do
        copy_module "$dependency"
    done
    echo "$1" >>files/modules/order
}

make_kernel() {
    local image parts file

    use_archive "${origin[@]:0:2}"
    image=$(dependencies "${origin[2]}" '^linux-image-[0-9]')
    # Newer kernels come in parts.
    mapfile -t parts < <(dependencies "$image" '^linux-(binary|modules)-[0-9]')
    apt-get -qq download "$image" "${parts[@]}"
    for file in ./*.deb; do
        dpkg-deb --extract "$file" package
    done
    mkdir -p files/modules
    cp "$(find package -type f -name 'vmlinuz*' -print -quit)" files/vmlinuz
    for module in virtio_pci virtio_console 9pnet_virtio 9p overlay; do
        copy_module "$module"
    done
}

cached "kernels/$1" make_kernel
