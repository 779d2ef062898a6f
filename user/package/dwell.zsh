#compdef dwell
# `dwell --complete WORD...` says what to offer.

local -a typed offer
local dashes=${words[(i)--]}

if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi

typed=("${(@)words[2,CURRENT]}")
# The value of --option=value is completed as if it were a word of its own.
compset -P 1 '--*=' && typed=("${(@)typed[1,-2]}" "${IPREFIX%=}" "$PREFIX")
offer=("${(@f)$(command $words[1] --complete "${typed[@]}" 2>/dev/null)}")
case $offer[1] in
words) shift offer && _describe value offer ;;
pids) _sequence _pids ;;
folders) _files -/ ;;
recordings) _files -g '*.dwell(|.old)' ;;
*) _files ;;
esac
