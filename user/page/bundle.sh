#!/bin/sh
# Joins a page's sources into the HTML that dwell embeds, up to where the data follows.
#   bundle.sh BODY.html SCRIPT.js... >page.html
set -eu

here=$(dirname "$0")
body=$1
shift
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

sed -f "$here/join.sed" "$@" >"$work/script"
sed -e "/^@MODE@/r $here/mode.html" -e "/^@SEARCH@/r $here/search.html" -e '/^@[A-Z]*@$/d' \
    "$body" >"$work/body"

# The Content-Security-Policy's hash of an element, whose text starts with a line break.
policy_hash() {
    { echo; cat "$1"; } | sha256sum | cut -c 1-64 | tr a-f A-F | basenc --base16 -d | base64
}

sed -e "s|@SCRIPT_HASH@|$(policy_hash "$work/script")|" \
    -e "s|@STYLE_HASH@|$(policy_hash "$here/page.css")|" \
    -e "/^@STYLE@/r $here/page.css" -e "/^@BODY@/r $work/body" -e "/^@SCRIPT@/r $work/script" \
    -e '/^@[A-Z]*@$/d' "$here/shell.html"
