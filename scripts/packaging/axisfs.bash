# shellcheck shell=bash
# Completion of axisfs for bash.

_axisfs_offer() {
    local word
    while IFS= read -r word; do
        # Names come from other agents: compgen -W would expand them.
        [[ $word == "$2"* ]] && COMPREPLY+=("$(printf %q "$word")")
    done <<<"$1"
}

_axisfs_owners() {
    axisfs status --json 2>/dev/null | sed -n 's/^ *"owner": "\(.*\)",$/\1/p' | sort -u
}

_axisfs() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]}
    local words='' i
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        words='start run mount unmount mounts restart status diff commit discard history restore'
        words+=' locks lock unlock wait log agents watch share doctor hook --help --version'
        _axisfs_offer "${words// /$'\n'}" "$current"
        return 0
    fi
    if [[ $command == start || $command == run ]] && declare -F _command_offset >/dev/null; then
        for ((i = 2; i < COMP_CWORD; i++)); do
            [[ ${COMP_WORDS[i]} == -- ]] && _command_offset $((i + 1)) && return 0
        done
    fi
    case $previous in
    --intent | --option | -o | --message | -m | --project) return 0 ;;
    --agent)
        [[ $command =~ ^(start|run|mount)$ ]] || _axisfs_offer "$(_axisfs_owners)" "$current"
        return 0
        ;;
    --branch)
        _axisfs_offer "$(git for-each-ref --format='%(refname:short)' refs/heads 2>/dev/null)" "$current"
        return 0
        ;;
    --holder)
        _axisfs_offer "$(axisfs agents 2>/dev/null | sed '1d; s/  .*//')" "$current"
        return 0
        ;;
    --ttl | --wait | --timeout) words='30s 5m 30m 2h' ;;
    esac
    if [[ ! $words && $current == -* ]]; then
        case $command in
        start | run) words='--agent --intent' ;;
        mount) words='--agent --ttl --fold-names --own-view --foreground --option' ;;
        mounts | status | locks | agents) words='--json' ;;
        diff) words='--agent --all' ;;
        commit) words='--agent --branch --message' ;;
        discard) words='--agent' ;;
        history) words='--json --forget' ;;
        restore) words='--to' ;;
        lock) words='--intent --wait' ;;
        unlock) words='--force --all --holder' ;;
        wait) words='--timeout' ;;
        log) words='--json --follow' ;;
        share) words='--new --project' ;;
        hook) words='--print-config' ;;
        esac
        words+="${words:+ }--help"
    elif [[ ! $words ]]; then
        case $command in
        hook) words='claude codex copilot cursor gemini opencode' ;;
        share) words='worktrees off' ;;
        start | run) mapfile -t COMPREPLY < <(compgen -c -- "$current") ;;
        mount | unmount | restart) compopt -o dirnames 2>/dev/null ;;
        status | diff | commit | discard | history | restore) compopt -o default 2>/dev/null ;;
        locks | lock | unlock | wait) compopt -o default 2>/dev/null ;;
        esac
    fi
    [[ $words ]] && _axisfs_offer "${words// /$'\n'}" "$current"
    return 0
}

complete -F _axisfs axisfs
