#!/bin/bash
# Usage, at the top of the project: archive.sh FOLDER PROGRAM MANUAL SYSROOT
# Writes FOLDER.tar.xz, which is the same whenever the commit and Debian's packages are.
set -euo pipefail
umask 022

folder=$1
documents=$4/usr/share/doc
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -c safe.directory="$PWD" log -1 --format=%ct 2>/dev/null || echo 0)}

rm -rf "$folder"
install -D -m 755 "$2" "$folder/dwell"
install -m 644 -t "$folder" "$3" README.md CHANGELOG.md user/package/dwell.{bash,zsh} \
    user/monitor/dwell-monitor.service
install -D -m 644 -t "$folder/docs" docs/*.md docs/*.png docs/*.yaml

# The packages that an arm64 build links with are those of any other, but for Zydis.
mapfile -t packages < <(grep -v '^#' tests/setup/systems/libraries.txt)
[[ $folder != *x86_64 ]] || packages+=(libzydis-dev libzycore-dev)
for package in "${packages[@]}"; do
    # The compiler's own library bears its version.
    # shellcheck disable=SC2206 # it is a pattern
    notices=("$documents"/${package/-12-/-*-}/copyright)
    install -D -m 644 "${notices[-1]}" "$folder/licences/$(basename "${notices[-1]%-dev/copyright}")"
done
install -D -m 644 -t "$folder/licences/common-licenses" /usr/share/common-licenses/*

tar --create --format=ustar --sort=name --owner=0 --group=0 --numeric-owner \
    --mtime="@$SOURCE_DATE_EPOCH" -C "${folder%/*}" "${folder##*/}" | xz -1 -T1 >"$folder.tar.xz"
rm -r "$folder"
