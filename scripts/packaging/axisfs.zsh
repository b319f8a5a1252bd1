#compdef axisfs

_axisfs_agents() {
    local -a names=(${(f)"$(axisfs agents 2>/dev/null | sed '1d; s/  .*//')"})
    compadd "$@" -a names
}

_axisfs_owners() {
    local -a names=(${(fu)"$(axisfs status --json 2>/dev/null | sed -n 's/^ *"owner": "\(.*\)",$/\1/p')"})
    compadd "$@" -a names
}

_axisfs_branches() {
    local -a names=(${(f)"$(git for-each-ref --format='%(refname:short)' refs/heads 2>/dev/null)"})
    compadd "$@" -a names
}

local -a commands=(
    'start:start an agent that uses git as if it were alone'
    'run:run a command as one agent'
    'mount:mount a repository'
    'unmount:end a mount'
    'mounts:list your mounts'
    'restart:hand a mount over to this axisfs'
    'status:list the uncommitted work, by owner'
    'diff:print the work of one agent as a patch'
    'commit:commit the work of one agent'
    'discard:put files back as their owner found them'
    'history:list the kept versions'
    'restore:bring back what a command replaced'
    'locks:list who holds what'
    'lock:lock files or reserve directories'
    'unlock:release locks'
    'wait:wait until no other agent holds these paths'
    'log:show who took, was refused, released or forced what'
    'agents:list the live agents'
    'watch:show agents, their files and refusals, live'
    'share:share locks with other worktrees or machines'
    'doctor:check this machine and this tree'
    'hook:explain refusals to the edit tools of an agent program'
)
local help='(- *)'--help'[show help]' duration='duration:(30s 5m 30m 2h)'
local owner='--agent[whose work]:owner:_axisfs_owners'

if ((CURRENT == 2)); then
    _describe command commands
    compadd -- --help --version
    return
fi
shift words
((CURRENT--))
case $words[1] in
start | run)
    _arguments -S $help '--agent[name of the agent]:name:' '--intent[what it is doing]:text:' '*::command:_normal' ;;
mount)
    _arguments -S $help '--agent[count everything as this agent]:name:' "--ttl[end idle locks after]:$duration" \
        '--fold-names[ignore case and Unicode form]' '--foreground[stay in the foreground]' \
        '--own-view[give each agent its own view of git]' \
        '*'{-o,--option}'[pass an option to FUSE]:option:' '1:repository:_directories' '2::mountpoint:_directories' ;;
unmount | restart) _arguments -S $help '1:mountpoint:_directories' ;;
diff) _arguments -S $help "(--all)$owner" '(--agent)--all[all work]' '*:path:_files' ;;
commit)
    _arguments -S $help $owner '--branch[commit on top of this branch]:branch:_axisfs_branches' \
        '*'{-m,--message}'[message of the commit]:message:' '*:path:_files' ;;
discard) _arguments -S $help $owner '*:path:_files' ;;
history) _arguments -S $help '--json[print JSON lines]' '--forget[erase the versions for good]' '*:path:_files' ;;
restore) _arguments -S $help '--to[copy into a new directory]:directory:_directories' '1:id:' '*:path:_files' ;;
status | locks) _arguments -S $help '--json[print JSON]' '*:path:_files' ;;
lock) _arguments -S $help '--intent[tell refused agents why]:text:' "--wait[wait this long]:$duration" '*:path:_files' ;;
unlock)
    _arguments -S $help '--force[release locks of others too]' '(--holder *)--all[release all locks]' \
        '(--all *)--holder[release the locks of this agent]:agent:_axisfs_agents' '*:path:_files' ;;
wait) _arguments -S $help "--timeout[give up after]:$duration" '*:path:_files' ;;
log) _arguments $help '--json[print JSON lines]' '--follow[go on printing new events]' ;;
mounts | agents) _arguments $help '--json[print JSON]' ;;
share)
    _arguments $help '--new[begin a project that the server does not know]' '--project[name of the project]:name:' \
        '1:where:(worktrees off)' ;;
hook) _arguments $help '--print-config[print the settings to paste]' '1:program:(claude codex copilot cursor gemini opencode)' ;;
watch | doctor) _arguments $help ;;
esac
