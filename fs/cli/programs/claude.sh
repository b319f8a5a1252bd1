#!/bin/bash
# Claude Code puts this before each shell command, in bash or zsh, after its permission rules have judged the command.
# The hook has noted each subagent's next command in a file. If just one has noted this one, it runs as that subagent.
if [ -z "${AXIS_SUBAGENT-}" ] && [ -e "${AXIS_LAUNCH-}/commands/-" ]; then
    axis_script=${BASH_EXECUTION_STRING-${ZSH_EXECUTION_STRING-}} axis_id=
    for axis_file in "$AXIS_LAUNCH"/commands/*; do
        axis_command=$(<"$axis_file")
        if [[ -n $axis_command && $axis_script == *"$axis_command"* ]]; then
            [ -z "$axis_id" ] && axis_id=${axis_file##*/} || axis_id=-
        fi
    done 2>/dev/null
    # The mount sees only the environment that a process started with, so export would miss the shell's own writes.
    if [ "${axis_id:--}" != - ]; then
        AXIS_SUBAGENT=$axis_id "${BASH:-${ZSH_ARGZERO:-zsh}}" -c "$axis_script"
        exit
    fi
    unset axis_script axis_id axis_file axis_command
fi
