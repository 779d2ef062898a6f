# bash completion for dwell, which works without the bash-completion package.
# `dwell --complete WORD...` says what to offer.

_dwell_offer() {
    [[ $1 == -W ]] || compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_dwell() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} i offer
    # bash splits --option=value into three words.
    [[ $current != = ]] || current=
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
        elif ((i + 1 == COMP_CWORD)); then
            _dwell_offer -c
        else
            _dwell_offer -f
        fi
        return
    done

    local typed=("${COMP_WORDS[1]}")
    ((COMP_CWORD == 1)) || typed+=("$previous" "$current")
    mapfile -t offer < <(command "${COMP_WORDS[0]}" --complete "${typed[@]}" 2>/dev/null | cut -d: -f1)
    case ${offer[0]} in
    words) _dwell_offer -W "${offer[*]:1}" ;;
    pids) _dwell_offer -W "$(cd /proc && echo [0-9]*)" ;;
    folders) _dwell_offer -d ;;
    *) _dwell_offer -f ;;
    esac
}

complete -F _dwell dwell
