#!/bin/bash
# Usage: bare.sh FOLDER 'COMMAND'
# Runs a bash command as a new user would: on a minimal Debian with only make and sudo added, as an
# ordinary user, at the top of a fresh clone of this checkout's HEAD. The system is made in FOLDER
# on first use, from this machine's Debian mirrors, and keeps what commands install. It runs on this
# machine's kernel, in mount and PID namespaces of its own. BARE_RELEASE=trixie makes it Debian 13.
set -euo pipefail

fail() {
    echo "bare.sh: $*" >&2
    exit 125
}

(($# == 2)) || fail "usage: bare.sh FOLDER 'COMMAND'"
((EUID == 0)) || fail "it needs root"
folder=$(realpath -m "$1")
root=$folder/root
project=$(realpath "$(dirname "$0")/../..")
ready=$folder/ready
clone=/home/user/dwell
release=${BARE_RELEASE:-bookworm}

debian_sources() {
    # shellcheck disable=SC2016 # apt-get expands these
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
        'Created-By: Packages' 'Origin: Debian' |
        sed -En "s/ (bookworm|trixie)(-security)? / $release\2 /p" | sort -u
}

make_system() {
    local sources mirror
    sources=$(debian_sources) || fail "apt knows no mirror of Debian 12 or 13: run \`apt-get update\`"
    # It will hold setuid programs, and a user who may run anything: keep this machine's users out.
    mkdir -m 700 "$folder" || fail "name a new folder, or one that this script finished making"
    mirror=$(awk -v release="$release" '$3 == release { print $2; exit }' <<<"$sources")
    unshare --mount --pid --fork --kill-child --mount-proc \
        debootstrap --variant=minbase --include=make,sudo "$release" "$root" "$mirror" >/dev/null
    echo "$sources" >"$root/etc/apt/sources.list"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/throwaway"
    # A site's mirrors and registries may need its names and certificate authorities.
    cp /etc/hosts "$root/etc"
    [[ ! -d /usr/local/share/ca-certificates ]] ||
        cp -rL /usr/local/share/ca-certificates "$root/usr/local/share"
    chroot "$root" useradd --create-home --shell /bin/bash user
    chmod 700 "$root/home/user" # as Debian's installer leaves it
    printf '%s\n' 'Defaults !fqdn' 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
    touch "$ready"
}

# With chroot, tests could not make user namespaces.
enter() {
    mount --bind "$1" "$1"
    cd "$1"
    mount -t proc proc proc
    mount --rbind /sys sys
    mount --rbind /dev dev
    pivot_root . mnt
    umount --lazy /mnt
    cd "$2"
    # This shell stays, as the first process, to reap orphans.
    env -i HOME=/home/user LANG=C.UTF-8 PATH=/usr/local/bin:/usr/bin TERM="${TERM:-dumb}" \
        setpriv --reuid user --regid user --init-groups bash -ec "$3"
    exit
}

[[ -e $ready ]] || make_system
rm -rf "${root:?}$clone"
git -c advice.detachedHead=false clone --quiet "file://$project" "$root$clone"
chroot "$root" chown -R user: "$clone"
exec unshare --mount --pid --fork --kill-child \
    bash -ec "$(declare -f enter); enter \"\$@\"" bare "$root" "$clone" "$2"
