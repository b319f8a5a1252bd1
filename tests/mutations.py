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
COMMANDS, UNDOES, PROGRAMS = "git/test_git_commands.py -k ", "git/test_git_undo.py -k ", "agents/test_known_programs.py -k "

MUTATIONS = [
    replace("key: name", FIND, "if (target->path) {", "if (target->path && !search->except) {", MODEL),
    replace("key: inode", FIND, "if (target->inode)", "if (false)", MODEL),
    replace("key: inode generation", "lockdb/key.c", "return key | 1;",
            "return lockdb_hash(LOCKDB_HASH_SEED, parts, sizeof parts) | 1;", "locks/test_aliases.py -k reused"),
    replace("key: locks beneath", GATE, "OP_MKDIR ? 0 : REACH_BENEATH", "OP_MKDIR ? 0 : 0", MODEL),
    skip("key: reservations", FIND, "any_reservation", "false", MODEL),
    skip("key: of a new file", GATE, "claim_created", "0", MODEL),

    skip("folding: all", "lockdb/key.c", "lockdb_fold", "g_strdup(path)", MODEL + " -k folded"),
    replace("folding: beyond ASCII", "lockdb/key.c", "if (g_str_is_ascii(path))", "if (true)", MODEL + " -k folded"),
    replace("folding: ignorable code points", "lockdb/key.c", "fold(path, UTF8PROC_IGNORE)", "fold(path, 0)",
            "locks/test_folding.py -k joins_spellings"),
    skip("folding: only where asked", "lockdb/key.c", "paths_nest", "true", MODEL + " -k exact"),
    replace("folding: by the holder's mount", FIND, "db->options.fold || (flags & LOCK_FOLDED)", "db->options.fold",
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
    replace("command: unlock", "fs/control/locking.c", "!force && i < locks->len", "false && force", MODEL),
    replace("command: rm of a lock file", "fs/mount/virtual/lock_files.c", "lock && lock->holder_id == caller->agent.id",
            "lock", MODEL),

    skip("rename: locks follow a directory", "lockdb/move.c", "find_moves", "", MODEL),
    skip("rename: the inode follows a file", FOLLOW, "follow_file", "", MODEL),
    skip("rename: a held name covers what arrives", FOLLOW, "follow_directory", "", FOLLOWS + " -k brings"),
    skip("rename: nothing held arrives", FOLLOW, "follow_conflict", "NULL", FOLLOWS + " -k cannot_bring"),
    skip("rename: a reservation stays one", CLAIM, "absorb_lock", "", FOLLOWS + " -k survives"),

    replace("step: between mounts", "lockdb/section.c", "flock(db->options.directory, LOCK_EX | LOCK_NB) == 0", "true",
            RACE),
    replace("step: covers the change", "fs/mount/ops/change.c", "result = gate_admit(&change);",
            "result = gate_admit(&change); lockdb_leave(guard.db); g_usleep(1000); lockdb_enter(guard.db, 5000);",
            RACE),
    replace("umask: given back", "fs/mount/ops/change.c", "umask(own_mask);", "(void)own_mask;",
            "agents/test_inheritance.py -k own_files"),
    replace("umask: one for each thread", "fs/mount/daemon/loop.c", "unshare(CLONE_FS);", "",
            "agents/test_inheritance.py -k other_thread"),
    replace("umask: not the starter's", "fs/mount/daemon/daemon.c", "umask(022);", "", "agents/test_inheritance.py -k starters"),
    replace("daemon: answers statx", "fs/mount/daemon/loop.c", "request->opcode == OPCODE_STATX", "false",
            "filesystem/test_other_libraries.py -k statx"),
    replace("step: the claim is committed first", GATE, "follow_begin(change); return lockdb_commit(guard.db);",
            "follow_begin(change); return 0;", MID_CHANGE),

    replace("fence: a handle claims again", WRITER, "return write_through_gate(writer, thread, disowned, apply, data);",
            "return apply(writer->fd, data);", MODEL),
    replace("fence: the counter", "lockdb/fence.c", "store_count(db, COUNT_FENCES);", "", MODEL),
    replace("fence: waits for writes under way", "lockdb/fence.c", "mark_seen(db, MARK_WRITING, 1)", "false",
            MID_CHANGE + " -k under_way"),
    replace("fence: at a release", CLAIM, "lockdb_fence(db, lock->inode);", "", MODEL),
    skip("fence: at a claim", CLAIM, "fence_claim", "", QUIET + " -k new_lock"),
    replace("fence: at a directory's rename", "lockdb/move.c", "fence_all(db);", "", FOLLOWS + " -k fenced"),
    replace("fence: at a file's rename", FOLLOW, "lockdb_fence(guard.db, ends[0].inode);", "",
            FOLLOWS + " -k fenced"),

    skip("liveness: the dead hold nothing", AGENTS, "is_gone", "false", "locks/test_lock_end.py -k daemon"),
    replace("liveness: a live mount holds", AGENTS, "return !mark_seen(db, MARK_MOUNTS + row->mount, 1);",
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

    skip("git: the undo", UNDO, "undo_roll_back", "NULL", EACH + "undone"),
    replace("git: nothing after the undo", RECORD, "journal->rolled_back && (undone ||", "false && (undone ||",
            COMMANDS + "undone"),
    skip("git: no exit status 0 after the undo", STOP, "undo_stop_command", "", EXACT + "only_warns"),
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
    replace("git: no undo without the store", ROLLBACK, "if (lockdb_verify(undo.db))", "if (false)",
            EXACT + "without_the_store"),
    replace("git: an empty lock file stages nothing", WRITER, "file.st_size == 0", "false", EXACT + "shared_repo"),
    skip("placeholders take no lock", GATE, "is_placeholder", "false", "locks/test_placeholders.py"),
    replace("placeholders are locked by a write", WRITER, "|| end->placeholder ?", "?", "locks/test_placeholders.py"),
    replace("git: a script is not git", GIT_PROCESS, "return !program ||", "return true ||", COMMANDS + "named_like"),
    skip("git: a journal is one agent's", LINEAGE, "is_part_of", "true", COMMANDS + "apart"),
    replace("git: its directory is not reserved", GATE, "lock && caller->command.pid", "false", COMMANDS + "whole"),
    skip("git: work that may come back stays locked", UNDO, "undo_delays_end", "false", UNDOES + "come_back"),
    skip("git: a submodule's objects stay", "fs/git/layout.c", "past_submodule", "NULL", COMMANDS + "any_name"),
    skip("git: a later commit stays", CONFLICTS, "is_built_upon", "false", UNDOES + "got_a_commit"),
    replace("git: a later write stays", ROLLBACK, "if (entry->foreign || state != entry->after ||", "if (",
            UNDOES + "meanwhile"),
    replace("git: a restored file is no link to a moved one", "fs/undo/saved.c", "lives_on ? -EXDEV", "false ? -EXDEV",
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
    replace("git: a lock that was asked for stays", "fs/gate/settle.c", "!(lock->flags & LOCK_PINNED)", "true",
            EACH + "commit_ends"),
    skip("git: an exempt name's lock ends", "fs/gate/settle.c", "end_exempt", "", "locks/test_exempt.py -k ignored_name"),
    replace("git: exempt for a while", "fs/gate/settle.c", "since + QUIET", "since", "locks/test_exempt.py -k outlasts"),
    replace("settling: not while open", FIND, "lock->open = writer_seen(", "lock->open = false && writer_seen(",
            "git/test_settling.py -k until_it_is_closed"),
    skip("settling: a commit behind the mount", "fs/gate/settle.c", "watch_repository", "",
         "git/test_settling.py -k behind_the_mount"),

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
    skip("state: cannot be moved", "fs/tree/tree.c", "tree_holds_state", "false", "locks/test_tree.py -k cannot_be_seen"),
    skip("state: cannot be seen", "fs/tree/tree.c", "tree_hides", "false", "locks/test_tree.py -k cannot_be_seen"),
    skip("state: one for overlapping mounts", "fs/tree/overlap.c", "check", "0", "locks/test_tree.py -k nested"),
]

KEEP, INGEST, OWNERS, LOG = "fs/gate/keep/keep.c", "fs/history/ingest.c", "fs/history/owners.c", "fs/history/log.c"
VERSIONS, OWNED = "work/test_versions.py -k ", "work/test_owners.py -k "
LIMITS, FAULTS = "work/test_history_limits.py -k ", "work/test_history_faults.py -k "
WORK, USERS = "work/test_work_commands.py -k ", "work/test_history_users.py"

WORK_MUTATIONS = [
    skip("work: a version is kept", KEEP, "keep_before", "0", "work/test_work_model.py"),
    replace("work: a removal is never thinned", KEEP, "(fate == OVERWRITTEN || fate == REPLACED) && !caller->puts_back",
            "!caller->puts_back", VERSIONS + "thinned"),
    replace("work: what git replaces is never thinned", KEEP, "is_by_process(caller, &end->file); }",
            "true; }", VERSIONS + "thinned"),
    replace("work: a new owner is never thinned", KEEP, "if (end->claim == CLAIM_TAKEN)", "if (false)",
            VERSIONS + "change_of_owner"),
    skip("work: a committed file is not copied", KEEP, "check_committed", "0", VERSIONS + "nothing_is_copied"),
    skip("work: an ignored file that git removes", KEEP, "is_precious", "false", VERSIONS + "ignored_file"),
    replace("work: no link to a file that lives on", KEEP, "end->file.st_nlink == 1 &&", "true ||",
            VERSIONS + "every_way"),
    skip("work: a change fails if it cannot keep", KEEP, "cannot_keep", "error == -ERESTART ? error : 0",
         FAULTS + "full_disk"),
    replace("work: a raised limit", KEEP, "change->read_settings ? 0", "true ? 0", LIMITS + "raised"),
    skip("work: the destroyer is told", "fs/gate/keep/loss.c", "tell_of_loss", "", VERSIONS + "told_once"),
    skip("work: what others may read", "fs/gate/keep/record.c", "is_public", "true", USERS),
    skip("work: versions of other users", "fs/history/versions.c", "version_is_for", "true", USERS),
    skip("work: a directory's rename", INGEST, "move_many", "", OWNED + "renamers"),
    skip("work: a rename after a commit", KEEP, "note_if_committed", "0", OWNED + "after_a_commit"),
    skip("work: a directory's rename after a commit", "fs/gate/keep/prune.c", "prune_beneath", "",
         OWNED + "after_a_commit"),
    skip("work: given back after a stash", OWNERS, "put_back", "NULL", OWNED + "stash"),
    replace("work: found as it was locked", OWNERS, "version->id != owner->base ||", "true ||", OWNED + "takes_the"),
    skip("work: a rename is taken back whole", "fs/cli/work/discard.c", "add_origins", "", WORK + "never_knew"),
    replace("work: restore is all or none", "fs/cli/work/putting.c", "if (!prepare(&putting, rows))",
            "if (!prepare(&putting, rows) && false)", FAULTS + "changed_places"),
    replace("work: damaged content", "fs/cli/work/copying.c", "return whole;", "return true;",
            FAULTS + "damaged_content"),
    skip("work: damaged content in the log", LOG, "content_checksum", "0", FAULTS + "to_the_log"),
    skip("work: a damaged record", LOG, "is_damage", "false", FAULTS + "to_the_log"),
    skip("work: contents outlive the database", "fs/history/store.c", "set_contents_aside", "",
         FAULTS + "damaged_database"),
    skip("work: forgetting erases", "fs/history/contents.c", "content_release", "", VERSIONS + "forget"),
    replace("work: one file cannot empty the history", "fs/history/settings.c", "MIN(found.file_size, found.size)",
            "found.file_size", LIMITS + "pushes_nothing"),
    skip("work: imported once", "fs/history/versions.c", "history_has_imported", "false",
         "work/test_upgrade.py -k imported_once"),
]
MUTATIONS += WORK_MUTATIONS
