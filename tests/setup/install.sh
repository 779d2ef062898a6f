#!/bin/bash
# Usage: install.sh LIST...
# Installs the Debian packages that these files list and that the machine lacks. It installs no
# recommended package, removes nothing, and leaves no service running or enabled. On anything but
# Debian 12 and 13 it only says what is missing. A line that starts with "12:" or "13:" is for that
# release alone.
set -euo pipefail

export DEBIAN_FRONTEND=noninteractive
apt=(apt-get -qq -o DPkg::Lock::Timeout=600 -o Acquire::Retries=3 -o Dpkg::Use-Pty=0)
# A machine that is thrown away afterwards need not wait for its disk.
[[ -z ${CI:-} ]] || apt+=(-o Dpkg::Options::=--force-unsafe-io)
policy=/usr/sbin/policy-rc.d

# A package that another one provides counts: some builds of nodejs include npm, and conflict with
# Debian's.
installed_packages() {
    # shellcheck disable=SC2016 # dpkg-query expands these
    dpkg-query --show --showformat '${db:Status-Status} ${Package}, ${Provides}\n' |
        sed -En 's/ \([^)]*\)//g; s/, /\n/g; s/^installed //p'
}

# 12 or 13; nothing on any other system.
debian_release() (
    # shellcheck source=/dev/null
    . /etc/os-release
    [[ $ID != debian || ${VERSION_ID:-} != 1[23] ]] || echo "$VERSION_ID"
)

missing_packages() {
    sed -E "s/ *#.*//; s/^${release:-13}: //; /^$|:/d" "$@" | sort -u |
        comm -23 - <(! command -v dpkg-query >/dev/null || installed_packages | sort -u)
}

enabled_services() {
    { find /etc/systemd/{system,user} /etc/rc[S2-5].d -type l 2>/dev/null || :; } |
        sed -En '\#\.wants/|/S[0-9]{2}[^/]*$#p' | sort
}

disable_new_services() {
    local link
    enabled_services | comm -13 <(echo "$services_before") - | while read -r link; do
        if [[ $link != /etc/rc* ]]; then
            rm -f "$link" # update-rc.d may have removed it
        elif [[ -L $link ]]; then
            update-rc.d "${link##*/S??}" disable
        fi
    done
}

restore() {
    [[ -z $own_policy ]] || rm -f "$policy"
    disable_new_services
}

release=$(debian_release)
mapfile -t missing < <(missing_packages "$@")
((${#missing[@]} > 0)) || exit 0

if [[ -z $release ]]; then
    # The names may differ here, so what follows may work all the same.
    echo "Packages are installed only on Debian 12 and 13. Going on without these, which may have" >&2
    echo "other names on this system; install them if a step fails:" >&2
    echo "${missing[*]}" | fold -s -w 76 | sed 's/^/    /' >&2
    exit 0
fi
if ((EUID != 0)); then
    echo "These packages are missing: ${missing[*]}" >&2
    echo "Run the same command with sudo to install them." >&2
    exit 1
fi

echo "Installing ${missing[*]}"
services_before=$(enabled_services)
own_policy=
trap restore EXIT
if [[ ! -e $policy ]]; then
    # Debian's packages ask this program before they start a service, and 101 forbids it.
    own_policy=yes
    printf '#!/bin/sh\nexit 101\n' >"$policy"
    chmod 755 "$policy"
fi
"${apt[@]}" update || echo "Going on with the package lists at hand." >&2
if ! log=$("${apt[@]}" install --yes --no-install-recommends --no-remove "${missing[@]}" 2>&1); then
    echo "$log" >&2
    exit 1
fi
