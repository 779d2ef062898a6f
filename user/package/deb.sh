#!/bin/bash
# Usage, at the top of the project: deb.sh VERSION BUILD_FOLDER
# Builds BUILD_FOLDER/dwell_VERSION_ARCH.deb. The maintainer and the date are the last commit's;
# outside a git checkout, set MAINTAINER='Name <address>'.
set -euo pipefail
shopt -s nullglob
umask 022

version=$1
build=$(realpath -m "$2")
here=$(dirname "$(realpath "$0")")
work=$build/deb
stage=$work/debian/tmp
docs=$stage/usr/share/doc/dwell

last_commit() {
    git -c safe.directory="$PWD" log -1 --format="$1" 2>/dev/null
}

if ! maintainer=${MAINTAINER:-$(last_commit '%an <%ae>')}; then
    echo "This is no git checkout: run \`make deb MAINTAINER='Name <address>'\`." >&2
    exit 1
fi
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(last_commit %ct || date +%s)}
export SOURCE_DATE_EPOCH

rm -rf "$work"
make --silent --no-print-directory install DESTDIR="$stage" PREFIX=/usr \
    ZSHDIR=/usr/share/zsh/vendor-completions UNITDIR=/lib/systemd/system
install -D -m 644 -t "$docs" README.md "$here/debian/copyright"
install -D -m 644 -t "$docs/docs" docs/*.md docs/*.png docs/*.yaml
install -D -m 755 -t "$stage/DEBIAN" "$here"/debian/{postinst,prerm,postrm}

cd "$work"
printf 'Maintainer: %s\n' "$maintainer" | cat - "$here/debian/control" >debian/control
printf 'dwell (%s) unstable; urgency=medium\n\n  * Build version %s.\n\n -- %s  %s\n' \
    "$version" "$version" "$maintainer" "$(date -uR -d "@$SOURCE_DATE_EPOCH")" >debian/changelog
gzip -9n <debian/changelog >"$docs/changelog.gz"
gzip -9n "$stage/usr/share/man/man1/dwell.1"
strip --remove-section=.comment --remove-section=.note "$stage/usr/bin/dwell"

dpkg-shlibdeps "$stage/usr/bin/dwell"
# shellcheck disable=SC2016 # dpkg-query expands it
dpkg-gencontrol -Vlibiberty="$(dpkg-query --show --showformat '${source:Version}' libiberty-dev)"
(cd "$stage" && find lib usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
dpkg-deb --root-owner-group --build "$stage" "$build"
