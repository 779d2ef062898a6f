#!/bin/bash
# Usage: zydis.sh ARCHIVE
# Debian has Zydis only as a shared library, so this builds its decoder from Debian's source.
set -euo pipefail

# shellcheck source=tests/setup/debian.sh
source "$(dirname "$0")/../../../tests/setup/debian.sh"

archive=$(realpath -m "$1")
# shellcheck disable=SC2016 # dpkg-query expands it
version=$(dpkg-query --show --showformat '${source:Version}' libzydis-dev)

fetch_source() {
    # shellcheck source=/dev/null
    use_archive "$(. /etc/os-release && echo "$VERSION_CODENAME")" source
    apt-get -qq source --download-only "zydis=$version" >&2
    mkdir files
    tar -xf zydis_*.orig.tar.*z --strip-components=1 -C files
}

source=$(cached "sources/zydis-$version" fetch_source)
mkdir -p "${archive%/*}"
cd "${archive%/*}"
$CC -O2 -fPIE -DNDEBUG -DZYDIS_STATIC_BUILD -DZYCORE_STATIC_BUILD -I"$source/include" -I"$source/src" \
    -c "$source"/src/{Decoder,DecoderData,Register,SharedData,Utils}.c
ar rcsD "$archive" {Decoder,DecoderData,Register,SharedData,Utils}.o
