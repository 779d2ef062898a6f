#!/bin/sh
# Usage: requirements.sh 'PROGRAM...' 'PKG-CONFIG-NAME...' 'HEADER:LIBRARY...'
# Names all that the build needs and this machine lacks. CC and PKG_CONFIG are commands.
set -u

missing=
lacks() {
    missing="$missing
    $*"
}

has() {
    command -v "${1%% *}" >/dev/null
}

for program in $1; do
    has "$program" || lacks "the program $program"
done
if has "$PKG_CONFIG"; then
    for library in $2; do
        $PKG_CONFIG --exists "$library" || lacks "the library that pkg-config calls $library"
    done
else
    lacks "the program pkg-config"
fi
if has "$CC"; then
    for pair in $3; do
        echo "#include <${pair%:*}>" | $CC -E - >/dev/null 2>&1 ||
            lacks "the library lib${pair#*:}, with its header ${pair%:*}"
    done
else
    lacks "the program ${CC%% *}"
fi

[ -z "$missing" ] && exit
cat >&2 <<END
dwell can't be built without:$missing
Install them, with their development packages. On Debian, this does:
    sudo tests/setup/install.sh tests/setup/packages/build.txt
END
exit 1
