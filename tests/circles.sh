#!/bin/sh
# Usage: tests/circles.sh FILE...
# Checks that no includes go round in a circle. A header and the source of its name are one part,
# so a.c may not include b.h if b.c or b.h includes a.h.
set -eu

awk '
function part(path) {
    sub(/(\.bpf)?\.[ch]$/, "", path)
    return path
}

BEGIN {
    for (i = 1; i < ARGC; i++)
        given[ARGV[i]] = 1
}

# The header is in the nearest folder above that has it.
/^#include "/ {
    split($0, quoted, "\"")
    for (folder = FILENAME; sub(/\/[^\/]*$/, "", folder);)
        if ((folder "/" quoted[2]) in given) {
            print part(FILENAME), part(folder "/" quoted[2])
            break
        }
}' "$@" | tsort >/dev/null || {
    echo "these include each other: move what they share to a header of its own" >&2
    exit 1
}
