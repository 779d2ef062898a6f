# shellcheck shell=bash
# Sourced by the scripts that fetch packages of another architecture or release of Debian. apt runs
# with lists of its own, in the cache, so the machine's packages and settings stay as they are.

# shellcheck source=tests/setup/cache.sh
source "$(dirname "${BASH_SOURCE[0]}")/cache.sh"

archives() {
    local mirror=${DEBIAN_MIRROR:-http://deb.debian.org} type=deb

    [[ $2 != source ]] || type=deb-src
    echo "$type $mirror/debian $1 main"
    [[ $1 == *-backports ]] || echo "$type $mirror/debian-security $1-security main"
}

# Usage: use_archive RELEASE amd64|arm64|source
# Points the apt commands that follow at that part of the archive.
use_archive() {
    local state=${XDG_CACHE_HOME:-$HOME/.cache}/dwell/apt/$1-$2

    mkdir -p "$state"/{lists/partial,empty}
    export APT_CONFIG=$state/apt.conf
    (
        flock 9
        # Lists that are a day old may name versions that the archive has dropped.
        [[ -z $(find "$state" -maxdepth 1 -name updated -mtime -1) ]] || exit 0
        archives "$1" "$2" >"$state/sources.list"
        cat >"$APT_CONFIG" <<END
Dir::State "$state"; Dir::State::status "/dev/null"; Dir::Cache "$state";
Dir::Etc::SourceList "$state/sources.list"; Dir::Etc::SourceParts "$state/empty";
APT::Architecture "${2/source/amd64}"; APT::Architectures "${2/source/amd64}";
APT::Sandbox::User "$(id -un)"; Acquire::Languages "none"; Acquire::Retries "3";
END
        apt-get -qq --error-on=any update >&2 && touch "$state/updated"
    ) 9>"$state/lock"
}

# Usage: unpack_with_dependencies FOLDER PACKAGE...
unpack_with_dependencies() {
    local folder=$1 file
    shift
    mkdir -p debs/partial "$folder"/usr/{bin,sbin,lib,lib64}
    apt-get -qq --download-only --no-install-recommends -o Dir::Cache::archives="$PWD/debs" \
        install "$@" >&2
    ln -s usr/{bin,sbin,lib,lib64} "$folder"
    for file in debs/*.deb; do
        dpkg-deb --fsys-tarfile "$file" | tar -x --keep-directory-symlink -C "$folder"
    done
}
