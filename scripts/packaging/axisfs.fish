# Completion of axisfs for fish.

function __axisfs_is
    set -l words (commandline -opc)
    contains -- "$words[2]" $argv
end

function __axisfs_owners
    axisfs status --json 2>/dev/null | sed -n 's/^ *"owner": "\(.*\)",$/\1/p' | sort -u
end

function __axisfs_branches
    git for-each-ref --format='%(refname:short)' refs/heads 2>/dev/null
end

set -l durations '30s 5m 30m 2h'

complete -c axisfs -f
complete -c axisfs -s h -l help -d 'Show help'
complete -c axisfs -n __fish_use_subcommand -l version -d 'Show the version'
complete -c axisfs -n __fish_use_subcommand -a start -d 'Start an agent that uses git as if it were alone'
complete -c axisfs -n __fish_use_subcommand -a run -d 'Run a command as one agent'
complete -c axisfs -n __fish_use_subcommand -a mount -d 'Mount a repository'
complete -c axisfs -n __fish_use_subcommand -a unmount -d 'End a mount'
complete -c axisfs -n __fish_use_subcommand -a mounts -d 'List your mounts'
complete -c axisfs -n __fish_use_subcommand -a restart -d 'Hand a mount over to this axisfs'
complete -c axisfs -n __fish_use_subcommand -a status -d 'List the uncommitted work, by owner'
complete -c axisfs -n __fish_use_subcommand -a diff -d 'Print the work of one agent as a patch'
complete -c axisfs -n __fish_use_subcommand -a commit -d 'Commit the work of one agent'
complete -c axisfs -n __fish_use_subcommand -a discard -d 'Put files back as their owner found them'
complete -c axisfs -n __fish_use_subcommand -a history -d 'List the kept versions'
complete -c axisfs -n __fish_use_subcommand -a restore -d 'Bring back what a command replaced'
complete -c axisfs -n __fish_use_subcommand -a locks -d 'List who holds what'
complete -c axisfs -n __fish_use_subcommand -a lock -d 'Lock files or reserve directories'
complete -c axisfs -n __fish_use_subcommand -a unlock -d 'Release locks'
complete -c axisfs -n __fish_use_subcommand -a wait -d 'Wait until no other agent holds these paths'
complete -c axisfs -n __fish_use_subcommand -a log -d 'Show who took, was refused, released or forced what'
complete -c axisfs -n __fish_use_subcommand -a agents -d 'List the live agents'
complete -c axisfs -n __fish_use_subcommand -a watch -d 'Show agents, their files and refusals, live'
complete -c axisfs -n __fish_use_subcommand -a share -d 'Share locks with other worktrees or machines'
complete -c axisfs -n __fish_use_subcommand -a doctor -d 'Check this machine and this tree'
complete -c axisfs -n __fish_use_subcommand -a hook -d 'Explain refusals to the edit tools of an agent program'

complete -c axisfs -n '__axisfs_is start run mount' -l agent -x -d 'Name of the agent'
complete -c axisfs -n '__axisfs_is start run lock' -l intent -x -d 'Tell refused agents why'
complete -c axisfs -n '__axisfs_is mount' -l ttl -x -a $durations -d 'End idle locks after'
complete -c axisfs -n '__axisfs_is mount' -l fold-names -d 'Ignore case and Unicode form'
complete -c axisfs -n '__axisfs_is mount' -l own-view -d 'Give each agent its own view of git'
complete -c axisfs -n '__axisfs_is mount' -l foreground -d 'Stay in the foreground'
complete -c axisfs -n '__axisfs_is mount' -s o -l option -x -d 'Pass an option to FUSE'
complete -c axisfs -n '__axisfs_is mounts status history locks log agents' -l json -d 'Print JSON'
complete -c axisfs -n '__axisfs_is diff commit discard' -l agent -x -a '(__axisfs_owners)' -d 'Whose work'
complete -c axisfs -n '__axisfs_is diff' -l all -d 'All work'
complete -c axisfs -n '__axisfs_is commit' -l branch -x -a '(__axisfs_branches)' -d 'Commit on top of this branch'
complete -c axisfs -n '__axisfs_is commit' -s m -l message -x -d 'Message of the commit'
complete -c axisfs -n '__axisfs_is history' -l forget -d 'Erase the versions for good'
complete -c axisfs -n '__axisfs_is restore' -l to -x -a '(__fish_complete_directories)' -d 'Copy into a new directory'
complete -c axisfs -n '__axisfs_is lock' -l wait -x -a $durations -d 'Wait this long'
complete -c axisfs -n '__axisfs_is unlock' -l force -d 'Release locks of others too'
complete -c axisfs -n '__axisfs_is unlock' -l all -d 'Release all locks'
complete -c axisfs -n '__axisfs_is unlock' -l holder -x -d 'Release the locks of this agent' \
    -a "(axisfs agents 2>/dev/null | sed '1d; s/  .*//')"
complete -c axisfs -n '__axisfs_is wait' -l timeout -x -a $durations -d 'Give up after'
complete -c axisfs -n '__axisfs_is log' -l follow -d 'Go on printing new events'
complete -c axisfs -n '__axisfs_is share' -l new -d 'Begin a project that the server does not know'
complete -c axisfs -n '__axisfs_is share' -l project -x -d 'Name of the project'
complete -c axisfs -n '__axisfs_is hook' -l print-config -d 'Print the settings to paste'

complete -c axisfs -n '__axisfs_is start run' -a '(__fish_complete_subcommand --fcs-skip=2 --agent --intent)'
complete -c axisfs -n '__axisfs_is mount unmount restart' -a '(__fish_complete_directories)'
complete -c axisfs -n '__axisfs_is status diff commit discard history restore locks lock unlock wait' -F
complete -c axisfs -n '__axisfs_is hook' -a 'claude codex copilot cursor gemini opencode'
complete -c axisfs -n '__axisfs_is share' -a 'worktrees off'
