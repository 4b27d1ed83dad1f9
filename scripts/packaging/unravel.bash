# Bash completion for unravel. Commands and options come from its own --help.
# shellcheck shell=bash

_unravel_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
    [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
    return 0
}

# An empty COMPREPLY leaves it to bash to complete a file's name.
_unravel() {
    local program=${1/#\~/$HOME} word=$2 command=${COMP_WORDS[1]} help i
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        help=$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\) .*/\1/p')
        _unravel_offer "$help --help --version" "$word"
        return
    fi
    help=$("$program" help "$command" 2>/dev/null) || return 0

    # Everything after the first operand belongs to the program. Bash splits words at "=".
    for ((i = 2; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --) return 0 ;;
        -*)
            if [[ ${COMP_WORDS[i + 1]} == = ]]; then
                ((i += 2))
            elif grep -qE -- "^ +(-., )?${COMP_WORDS[i]}(, --[a-z-]+)?=" <<<"$help" 2>/dev/null; then
                ((i += 1))
            fi
            ;;
        *) return 0 ;;
        esac
    done

    if ((i == COMP_CWORD)) && [[ $word == -* ]]; then
        _unravel_offer "$(sed -nE 's/^ +(-., )?(--[a-z-]+=?).*/\2/p' <<<"$help")" "$word"
    fi
}

complete -o default -o bashdefault -F _unravel unravel
