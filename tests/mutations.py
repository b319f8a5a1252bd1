"""The guards that `make mutate` takes out, one at a time, and the tests that should notice."""
import collections
import re

Mutation = collections.namedtuple("Mutation", "name file pattern replacement tests")


def replace(name, file, old, new, tests):
    """`old` has to occur once in the file, however its lines are broken."""
    return Mutation(name, file, r"\s+".join(map(re.escape, old.split())), lambda match: new, tests)


def skip(name, file, function, result, tests):
    """The function returns `result` without doing anything."""
    return Mutation(name, file, rf"(?m)^\w[^\n(;]*\b{function}\([^;{{}}]*\)\n{{",
                    lambda match: f"{match[0]} return {result};", tests)


def effect(name, operation, new, tests=None):
    """Changes an operation's row in the gate's table."""
    tests = tests or f"locks/test_locking.py -k 'each_end and {name.split()[0]}'"
    return Mutation("gate: " + name, GATE, rf"\[{operation}\] = {{.*}}", f"[{operation}] = {{{new}}}", tests)


GATE, WRITER, FOLLOW = "fs/gate/gate.c", "fs/gate/writer.c", "fs/gate/follow.c"
FIND, CLAIM, AGENTS = "lockdb/find.c", "lockdb/claim.c", "lockdb/agents.c"
LINEAGE = "fs/agent/lineage.c"
MODEL, RACE, FOLLOWS = "promise/test_model.py", "promise/test_race.py", "locks/test_locks_follow_files.py"
MID_CHANGE, QUIET = "faults/test_mid_change.py", "promise/test_quiet_guards.py"
EACH = "promise/test_each_guard.py -k "
UNDO, ROLLBACK, STAGED = "fs/undo/undo.c", "fs/undo/rollback.c", "fs/git/staged.c"
RECORD, CONFLICTS, STOP = "fs/undo/record.c", "fs/undo/conflicts.c", "fs/undo/stop.c"
GIT_PROCESS, EXACT = "fs/agent/git_process.c", "git/test_git_exact.py -k "
COMMANDS, UNDOES = "git/test_git_commands.py -k ", "git/test_git_undo.py -k "
AT_SCALE, INNER = "git/test_git_at_scale.py -k ", "git/test_inner_repositories.py -k "
JOBS, MANY, SLOW = "lockdb/jobs.c", "locks/test_many_locks.py -k ", "filesystem/test_slow_files.py -k "
SETTLE, DETOURS, COMMIT_GUARD = "fs/gate/settle.c", "fs/mount/ops/detours.c", "fs/gate/commit_guard.c"
PROGRAMS = "agents/test_known_programs.py -k "

MUTATIONS = [
    replace("key: name", FIND, "if (target->path) {", "if (target->path && !search->except) {", MODEL),
    replace("key: inode", FIND, "if (target->inode)", "if (false)", MODEL),
    replace("key: inode generation", "lockdb/key.c", "return key | 1;",
            "return lockdb_hash(LOCKDB_HASH_SEED, parts, sizeof parts) | 1;", "locks/test_aliases.py -k reused"),
    replace("key: locks beneath", GATE, "SHALLOW ? 0 : REACH_BENEATH", "SHALLOW ? 0 : 0", MODEL),
    skip("key: reservations", FIND, "any_reservation", "false", MODEL),
    skip("key: of a new file", GATE, "claim_created", "0", MODEL),

    skip("folding: all", "lockdb/key.c", "lockdb_fold", "g_strdup(path)", MODEL + " -k folded"),
    replace("folding: beyond ASCII", "lockdb/key.c", "if (g_str_is_ascii(path))", "if (true)", MODEL + " -k folded"),
    replace("folding: ignorable code points", "lockdb/key.c", "fold(path, UTF8PROC_IGNORE)", "fold(path, 0)",
            "locks/test_folding.py -k joins_spellings"),
    skip("folding: only where asked", "lockdb/key.c", "paths_nest", "true", MODEL + " -k exact"),
    replace("folding: by the holder's mount", FIND, "(sqlite3_column_int(query, 5) & LOCK_FOLDED) ||", "",
            "locks/test_folding.py -k one_mount"),
    skip("folding: the probe", "fs/tree/fold.c", "directory_folds", "false", "locks/test_folding.py"),

    effect("open for writing", "OP_WRITE", "0"),
    effect("truncate and O_TRUNC", "OP_OVERWRITE", "0"),
    effect("chmod and other attributes", "OP_ATTRIBUTES", "0"),
    effect("create", "OP_CREATE", "0"),
    effect("unlink", "OP_UNLINK", "0"),
    effect("mkdir", "OP_MKDIR", "0", MODEL),
    effect("rmdir", "OP_RMDIR", "0", MODEL),
    effect("rename from", "OP_RENAME", "CHECKS | EXISTS, CLAIMS | DISCARDS"),
    effect("rename to", "OP_RENAME", "CLAIMS | EXISTS"),
    effect("exchange from", "OP_EXCHANGE", "CHECKS | EXISTS, CLAIMS | EXISTS"),
    effect("exchange to", "OP_EXCHANGE", "CLAIMS | EXISTS"),
    effect("link from", "OP_LINK", "CHECKS | EXISTS | KEEPS, CLAIMS | IS_NEW"),
    effect("link to", "OP_LINK", "CLAIMS | EXISTS | KEEPS"),
    skip("gate: a failure leaves no lock", CLAIM, "lockdb_retract", "", "locks/test_locking.py -k failed"),
    skip("gate: exempt names", "fs/git/exempt.c", "is_exempt", "false", MODEL),
    replace("gate: core.ignoreCase", "fs/git/exempt.c", "= casing_of(directory->path)", "= CASE_EXACT",
            "locks/test_exempt.py -k follow_core"),
    replace("gate: a rule that is not text", "fs/git/ignore.c", r"if (memchr(line, '\0', length))", "if (false)",
            "locks/test_exempt.py -k not_text"),
    skip("gate: tracked files are not exempt", "fs/git/tracked.c", "tracked_contains", "false",
         QUIET + " -k tracked"),
    skip("command: lock", "fs/control/locking.c", "first_conflict", "NULL", MODEL),
    replace("command: unlock", "fs/control/unlocking.c", "if (lock) return call_refuse",
            "if (false) return call_refuse", MODEL),
    replace("command: rm of a lock file", "fs/mount/virtual/lock_files.c",
            "lock && lock->holder_id == caller->agent.id", "lock", MODEL),

    skip("rename: locks follow a directory", "lockdb/move.c", "lockdb_move_begin", "", MODEL),
    skip("rename: the inode follows a file", FOLLOW, "follow_file", "", MODEL),
    skip("rename: a held name covers what arrives", FOLLOW, "follow_directory", "", FOLLOWS + " -k brings"),
    skip("rename: nothing held arrives", FOLLOW, "follow_conflict", "NULL", FOLLOWS + " -k cannot_bring"),
    skip("rename: a reservation stays one", CLAIM, "absorb_lock", "", FOLLOWS + " -k survives"),

    skip("step: between mounts", "lockdb/section.c", "lock_directory", "true", RACE),
    replace("step: covers the change", "fs/mount/ops/change.c", "int error = gate_admit(change);",
            "int error = gate_admit(change); lockdb_leave(guard.db); g_usleep(1000); lockdb_enter(guard.db, 5000);",
            RACE),
    replace("umask: given back", "fs/mount/ops/change.c", "umask(own_mask);", "(void)own_mask;",
            "agents/test_inheritance.py -k own_files"),
    replace("umask: one for each thread", "fs/mount/daemon/loop.c", "unshare(CLONE_FS);", "",
            "agents/test_inheritance.py -k other_thread"),
    replace("umask: not the starter's", "fs/mount/daemon/daemon.c", "umask(022);", "",
            "agents/test_inheritance.py -k starters"),
    replace("daemon: answers statx", "fs/mount/daemon/loop.c", "request->opcode == OPCODE_STATX", "false",
            "filesystem/test_other_libraries.py -k statx"),
    replace("step: the claim is committed first", GATE, "follow_begin(change); return lockdb_commit(guard.db);",
            "follow_begin(change); return 0;", MID_CHANGE),

    replace("fence: a handle claims again", WRITER, "struct caller caller = writer->opener;",
            "stale_write_begin(writer->file.st_ino); return 0; struct caller caller;", MODEL),
    replace("fence: the counter", "lockdb/fence.c", "store_count(db, COUNT_FENCES);", "", MODEL),
    replace("fence: waits for writes under way", "lockdb/fence.c", "&& byte_lock_seen(db, first, count)", "&& false",
            MID_CHANGE + " -k under_way"),
    replace("fence: at a release", CLAIM, "lockdb_fence(db, lock->inode);", "", MODEL),
    skip("fence: at a claim", CLAIM, "fence_claim", "", QUIET + " -k new_lock"),
    replace("fence: at a directory's rename", "lockdb/move.c", "lockdb_fence_all(db);", "", FOLLOWS + " -k fenced"),
    replace("fence: at a file's rename", FOLLOW, "lockdb_fence(guard.db, ends[0].inode);", "",
            FOLLOWS + " -k fenced"),

    skip("liveness: the dead hold nothing", AGENTS, "is_gone", "false", "locks/test_lock_end.py -k daemon"),
    replace("liveness: a live mount holds", AGENTS, "return !byte_lock_seen(db, BYTES_MOUNTS + row->mount, 1);",
            "return row->mount != db->mount;", "locks/test_locking.py -k first_writer"),
    skip("liveness: a killed process", "fs/agent/process.c", "life_goes_on", "true", EACH + "killed"),
    replace("liveness: another pid namespace", "fs/agent/process.c", "life->space != own_space()", "false",
            EACH + "cannot_be_seen"),
    replace("expiry: the TTL", FIND, "!lock->open && end <= now", "false", "locks/test_lock_end.py -k ttl"),
    replace("expiry: not while open", FIND, "!lock->open && end <= now", "end <= now",
            "locks/test_lock_end.py -k open_for_writing"),
    replace("expiry: a guest's ten seconds", FIND, "end = MIN(end, lock->changed + LOCKDB_GUEST_HOLD);", ";",
            FOLLOWS + " -k guest"),

    replace("naming: a live name is taken", AGENTS, "return known->id == agent->id;", "return true;", EACH + "twice"),
    skip("naming: one program for a name", AGENTS, "lockdb_bind", "true", EACH + "two_programs"),
    skip("naming: a run", LINEAGE, "run_of", "NULL", "locks/test_locking.py -k first_writer"),
    replace("naming: the environment", LINEAGE, '"AXIS_AGENT_ID"', '"UNSET"', EACH + "two_programs"),
    skip("naming: known programs", "fs/agent/programs.c", "program_of", "NULL", EACH + "two_programs"),
    skip("naming: a guest for each session", "fs/gate/naming.c", "guest_of",
         'lockdb_agent(db, AGENT_GUEST, "guest", (struct life){0})', EACH + "two_guests"),
    replace("naming: orphans", "fs/cli/supervise.c", "PR_SET_CHILD_SUBREAPER, 1", "PR_SET_CHILD_SUBREAPER, 0",
            EACH + "orphan"),
    skip("naming: a wrapper is its copy", "fs/agent/wrappers.c", "wraps", "false", PROGRAMS + "wrapper"),
    skip("naming: copies side by side", "fs/agent/wrappers.c", "wraps", "true", PROGRAMS + "side_by_side"),
    skip("run: a signal arrives once", "fs/cli/group_signal.c", "group_signal_seen", "0", "agents/test_run.py -k once"),
    skip("daemon: no secrets", "fs/cli/inheritance.c", "daemon_environment", "environ",
         "agents/test_inheritance.py -k environment"),
    skip("daemon: no limits", "fs/cli/inheritance.c", "lift_limits", "", "agents/test_inheritance.py -k limit"),
    replace("daemon: no blocked signals", "fs/mount/daemon/loop.c", "pthread_sigmask(SIG_SETMASK, &none, NULL);", "",
            "agents/test_inheritance.py -k signals"),
    skip("daemon: git is not root for others", "fs/git/owner.c", "git_user_for", "(struct git_user){0}",
         "agents/test_other_users.py -k never_run"),
    replace("hook: indented headers", "fs/cli/hook/tool_event.c", "trim(*each, !updating)", "trim(*each, false)",
            "agents/test_hooks.py -k codex_reads"),
    replace("hook: half a surrogate pair", "fs/cli/hook/tool_event.c", "if (half && !pair)", "if (false)",
            "agents/test_hooks.py -k strict"),
    skip("hook: a mention", "fs/cli/hook/tool_path.c", "without_mention", "path", "agents/test_hooks.py -k takes_it"),

    skip("stale: the check", "fs/gate/stale.c", "stale_check", "false", EACH + "stale_write"),
    effect("unlink after a stale read", "OP_UNLINK", "CLAIMS | EXISTS", EACH + "stale_write"),
    effect("rename over a stale read", "OP_RENAME", "CLAIMS | EXISTS, CLAIMS", EACH + "stale_write"),
    skip("stale: not by an own move", "fs/gate/stale.c", "stale_note_move", "", "locks/test_stale.py -k own"),

    skip("git: the undo", UNDO, "roll_back", "NULL", EACH + "undone"),
    replace("git: nothing after the undo", RECORD, "journal->rolled_back && (undone ||", "false && (undone ||",
            COMMANDS + "undone"),
    skip("git: no exit status 0 after the undo", STOP, "stop_command", "", EXACT + "only_warns"),
    skip("git: no lock file after the undo", STOP, "has_lock_files", "false", EXACT + "no_lock_file"),
    replace("git: removed objects come back", RECORD, "git.kind != KIND_TEMPORARY && !in_place",
            "git.kind == KIND_MESSAGE && !in_place", EXACT + "'nested or pruned'"),
    skip("git: a new repository goes whole", RECORD, "journal_made", "false", EXACT + "remains"),
    skip("git: but not once it is used", CONFLICTS, "stranger_in", "NULL", EXACT + "has_used"),
    skip("git: no ref to a pruned commit", RECORD, "count_prune", "", EXACT + "another_command_pruned"),
    replace("git: an index that is being rewritten stays", CONFLICTS, "state_at(lock) != STATE_ABSENT", "false",
            EXACT + "running_git"),
    replace("git: popped work is kept", ROLLBACK, "rollback->conflicts.refs_stay &&", "false &&", EXACT + "dropped"),
    replace("git: what was typed is kept", RECORD, "!failed && !caller->is_git", "false", EXACT + "todo"),
    replace("git: a diff tool is not undone", LINEAGE, 'same(subcommand, "difftool")', "false", EXACT + "diff_tool"),
    skip("git: what a hook wrote is named", RECORD, "note_tool", "", EXACT + "is_named"),
    skip("git: an editor's commands are its own", GIT_PROCESS, "git_hands_over", "false", EXACT + "neither"),
    replace("git: and a shell's", LINEAGE, "process.group != child.group", "false", EXACT + "neither"),
    replace("git: no undo without the store", GATE, "if (change->undoing) lockdb_verify(guard.db);", "",
            EXACT + "without_the_store"),
    replace("git: an empty lock file stages nothing", WRITER, "file.st_size == 0", "false", EXACT + "shared_repo"),
    skip("placeholders take no lock", GATE, "is_placeholder", "false", "locks/test_placeholders.py"),
    replace("placeholders are locked by a write", WRITER, "|| end->placeholder ?", "?", "locks/test_placeholders.py"),
    replace("git: a script is not git", GIT_PROCESS, "return !program ||", "return true ||", COMMANDS + "named_like"),
    skip("git: a journal is one agent's", LINEAGE, "is_part_of", "true", COMMANDS + "apart"),
    replace("git: its directory is not reserved", GATE, "lock && caller->command.pid", "false", COMMANDS + "whole"),
    skip("git: work that may come back stays locked", UNDO, "delays_end", "false", UNDOES + "come_back"),
    skip("git: a submodule's objects stay", "fs/git/layout.c", "past_submodule", "NULL", COMMANDS + "any_name"),
    skip("git: a later commit stays", CONFLICTS, "is_built_upon", "false", UNDOES + "got_a_commit"),
    replace("git: a later write stays", ROLLBACK, "entry->foreign || state != entry->after ?", "false ?",
            UNDOES + "meanwhile"),
    replace("git: a restored file is no link to a moved one", "fs/undo/saved.c", "return lives_on ?", "return false ?",
            UNDOES + "not_linked"),
    skip("git: a renamed branch is no first commit", STAGED, "has_log", "false", COMMANDS + "own_work"),
    skip("git: the staging guard", STAGED, "index_changes", "0", EACH + "staged"),
    skip("git: the commit guard", STAGED, "branch_changes", "0", EACH + "staged"),
    skip("git: uncommitted work stays locked", "fs/git/status.c", "keep_committed", "", EACH + "commit_ends"),
    skip("git: only the right repository answers", "fs/git/status.c", "answers_for", "true",
         "git/test_stray_git.py -k elsewhere"),
    replace("git: outer repositories are asked", "fs/git/status.c", "if (outer)", "if (false)",
            "git/test_stray_git.py -k around_tracked"),
    skip("git: a stray .git", "fs/tree/gitdir.c", "is_git_directory", "true", "git/test_stray_git.py -k subdirectory"),
    replace("git: a lock that was asked for stays", SETTLE, "!(lock->flags & LOCK_PINNED)", "true",
            EACH + "commit_ends"),
    skip("git: an exempt name's lock ends", SETTLE, "end_exempt", "", "locks/test_exempt.py -k ignored_name"),
    replace("git: exempt for a while", SETTLE, "since + QUIET", "since", "locks/test_exempt.py -k outlasts"),
    replace("settling: not while open", FIND, "lock->open = writer_seen(", "lock->open = false && writer_seen(",
            "git/test_settling.py -k until_it_is_closed"),
    skip("settling: a commit behind the mount", SETTLE, "watch_repository", "",
         "git/test_settling.py -k behind_the_mount"),
    replace("settling: not another file", SETTLE, "&& lock->inode == seen->inode", "",
            "git/test_settling.py -k exchange_brings"),
    replace("settling: a lock that a job has moved", "lockdb/move.c", "lock->mount, lock->since",
            "db->mount, lock->since", MANY + "peers_mount"),

    skip("reftable: the commit guard", STAGED, "table_changes", "0", EXACT + "in_a_reftable --recent-git"),
    skip("reftable: a slow commit", SETTLE, "watch_reftable", "", "git/test_settling.py -k slow_commit --recent-git"),
    replace("reftable: refs are undone together", CONFLICTS, 'path_within(name_of(entry), "reftable") ||', "",
            EXACT + "stay_readable --recent-git"),
    replace("inner: a linked worktree's branch", STAGED, "add_work_tree(roots, tree, linked);", "",
            INNER + "guard_holds"),
    replace("inner: beneath a reservation", COMMIT_GUARD, "REACH_BENEATH | REACH_RESERVED", "REACH_BENEATH",
            INNER + "reservation"),
    replace("inner: the outer index counts", "fs/git/tracked.c", "return outer &&", "return false &&",
            INNER + "outer_one"),
    skip("undo: a message hook is no editor", GIT_PROCESS, "names_a_message_hook", "false", EXACT + "managers"),
    replace("undo: journals are freed before the exit", UNDO, "pthread_join(thread, NULL);", "",
            "faults/test_exit.py -k being_freed"),
    skip("barrier: changes to git wait", GATE, "check_barrier", "0", AT_SCALE + "only_changes"),
    replace("barrier: others do not", GATE, "!is_git_path(end->path) || !lockdb_barrier", "!lockdb_barrier",
            AT_SCALE + "only_changes"),
    replace("placeholders: not a tracked file", GATE, "return empty && !(root", "return empty && !(false && root",
            "locks/test_placeholders.py -k tracked"),
    replace("placeholders: not a writable file", GATE, "&& !(mode & 0222)", "",
            "locks/test_placeholders.py -k can_be_written"),
    skip("doctor: ignore files", "fs/cli/doctor/rules.c", "check_rules", "", "commands/test_doctor.py -k ignore_rules"),

    replace("detour: a large copy", RECORD, "|| file->st_size > SMALL) return", ") return",
            AT_SCALE + "copying_a_large"),
    replace("detour: a leased copy", RECORD, "unleased == -EWOULDBLOCK", "false", AT_SCALE + "copying_a_leased"),
    replace("detour: a large index", GATE, "end->lockable && tracked_is_behind()", "false", AT_SCALE + "index_tells"),
    skip("detour: a lease", DETOURS, "detour_lease", "result", SLOW + "lease_alone"),
    skip("detour: a large cut", DETOURS, "must_shrink", "false", SLOW + "holds_up"),
    replace("pages: a lookup does the job first", FIND, "jobs_catch_up(db, target->path);", "", MANY + "new_name_of"),
    replace("pages: so does a page", "lockdb/page.c", "jobs_catch_up(db, path);", "", MANY + "unlock_straight"),
    skip("pages: the old names are freed", JOBS, "jobs_confirm", "", MANY + "listing_straight"),
    replace("pages: a failed rename leaves no job", CLAIM, "if (db->first_job) sql_change", "if (false) sql_change",
            MANY + "failed_rename"),
    skip("pages: held names cover what arrives", JOBS, "rekey", "", MANY + "in_advance"),
    replace("pages: an exchange holds up hard links", JOBS, "sqlite3_column_int(query, 6) == SWAPS", "false",
            MANY + "swaps_keys"),
    replace("pages: unlock goes on", "fs/control/unlocking.c", "again = !call->cursor.done", "again = false",
            MANY + "releases_every_page"),
    replace("pages: the commit guard goes on", COMMIT_GUARD, "!refusal->kind && next < changed->len", "false",
            AT_SCALE + "last_of_many"),

    replace("queue: a newcomer goes to the back", "lockdb/queue.c", "ticket ?: INT64_MAX", "0",
            "commands/test_waiting.py -k goes_to_the_back"),
    skip("descriptors: removed files are closed", "fs/mount/session/closer.c", "close_soon", "",
         "faults/test_descriptors.py -k lets_go"),

    replace("state: deleted", "lockdb/section.c", "if (!still_in_place(db))", "if (false)",
            "faults/test_damaged_state.py -k deleted"),
    skip("state: damaged before a mount", "lockdb/schema.c", "check_pages", "", QUIET + " -k damage"),
    replace("state: new keys for format 2", "lockdb/schema.c", "WHERE key != key_of(path)", "WHERE 0",
            "faults/test_damaged_state.py -k new_keys"),
    replace("state: no migration under a mount", "lockdb/schema.c", "!in_use || version == 0", "true",
            "faults/test_damaged_state.py -k not_migrated"),
    skip("state: cannot be moved", "fs/tree/tree.c", "tree_holds_state", "false",
         "locks/test_tree.py -k cannot_be_seen"),
    skip("state: cannot be seen", "fs/tree/tree.c", "tree_hides", "false", "locks/test_tree.py -k cannot_be_seen"),
    skip("state: one for overlapping mounts", "fs/tree/overlap.c", "check", "0", "locks/test_tree.py -k nested"),
]

VIEW, VIEW_GUARDS = "view/test_git_view.py -k ", "view/test_git_guards.py -k "
TURNS, FORMATS = "view/test_git_turns.py -k ", "view/test_git_formats.py -k "

MUTATIONS += [
    skip("view: others' entries are put back", "fs/view/derive.c", "put_back_entries", "0", VIEW + "everyday"),
    skip("view: new files are excluded", "fs/view/derive.c", "derive_exclude", "-ENODATA", VIEW + "everyday"),
    skip("view: racy entries", "fs/view/derive.c", "smudge_if_racy", "", VIEW + "same_size"),
    skip("view: a folded directory", "fs/view/derive.c", "unfold", "true", FORMATS + "sparse_cone"),
    skip("view: naming a hidden file", "fs/view/view.c", "check_named", "0", VIEW + "naming"),
    skip("view: git keeps off hidden files", "fs/view/hooks.c", "check_work_tree", "0", VIEW + "'gets_past and False'"),
    skip("view: a commit takes no hidden file", "fs/view/guards.c", "check_files", "0", VIEW + "run_again"),
    replace("view: gc sees all", "fs/view/begin.c", "!(command.traits & SEES_ALL)", "true", VIEW + "gc_keeps"),
    skip("view: work without a write", "fs/view/adopt.c", "adopt", "", VIEW + "without_writing"),
    skip("view: staged and put back", "fs/view/hidden.c", "add_held", "", VIEW + "'without_writing and brief'"),
    skip("view: submodules", "fs/view/submodules.c", "add_submodules", "", FORMATS + "peer_to_record"),
    skip("view: the branch", "fs/view/guards.c", "check_branch", "0", VIEW_GUARDS + "branch_stays"),
    skip("view: others' commits", "fs/view/commits.c", "guard_commits", "0", VIEW_GUARDS + "commit_stays"),
    replace("view: carried commits", "fs/view/commits.c", "?: g_hash_table_lookup(makers, identity_of(item));", ";",
            VIEW_GUARDS + "commit_stays"),
    skip("view: others' stash entries", "fs/view/stash.c", "guard_stash", "0", VIEW_GUARDS + "entry_stays"),
    skip("view: stashed files stay locked", "fs/view/stash.c", "keep_unstashed", "", VIEW_GUARDS + "stays_locked"),
    skip("view: unfinished operations", "fs/view/operations.c", "guard_unfinished", "0", VIEW_GUARDS + "unfinished"),
    skip("view: turns", "fs/view/turn.c", "turn_take", "0", TURNS + "writers_wait"),
    skip("view: a live lock file", "fs/view/lock_files.c", "lock_file_check", "0", TURNS + "lock_file"),
    skip("view: a dead lock file", "fs/view/lock_files.c", "clear", "", TURNS + "lock_file"),
    skip("view: a rewritten lock file", "fs/view/lock_files.c", "note_replaced", "", TURNS + "rewritten"),
]
