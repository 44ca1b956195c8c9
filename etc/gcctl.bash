# shellcheck shell=bash
# Completion for gcctl. The words come from its own help, so they follow the field tables.

_gcctl() {
    local current=${COMP_WORDS[COMP_CWORD]} program=${COMP_WORDS[0]} methods word words="" named=()
    methods=$("$program" --help | sed -n 's/^  \([a-z_]\+\) .*/\1/p')
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        grep -qxF -- "$word" <<<"$methods" && named+=("$word")
    done
    if [[ $current == -* ]]; then
        words=$(for word in help "${named[@]}"; do "$program" "$word" --help; done | grep -o -- '--[a-z][a-z-]*')
    elif [[ ${named[*]} =~ ^(compare|tune|)$ ]]; then
        words=$methods
    elif [[ ${named[*]} == study ]]; then
        words=$("$program" study --help | sed -n 's/^  q[0-9], \([a-z]*\).*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current" | sort -u)
}

complete -o default -F _gcctl gcctl
