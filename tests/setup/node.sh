#!/bin/bash
# Usage: node.sh amd64|arm64 VERSION...
# Unpacks Node's own builds, from npm, into one folder of the cache as nodeMAJOR, and prints it.
set -euo pipefail

# shellcheck source=tests/setup/cache.sh
source "$(dirname "$0")/cache.sh"

architecture=${1/amd64/x64}
shift
versions=("$@")

make_nodes() {
    local version

    mkdir files
    for version in "${versions[@]}"; do
        tar -xf "$(npm pack --silent "node-linux-$architecture@$version")" package/bin/node
        mv package/bin/node "files/node${version%%.*}"
    done
}

cached "nodes/$architecture-$(echo "$*" | cksum | cut -d ' ' -f 1)" make_nodes
