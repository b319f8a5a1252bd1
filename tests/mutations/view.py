"""The guards of the own view of git."""
from mutations.kinds import replace, skip

RECORD, REBASE, REBASES = "fs/undo/record.c", "fs/view/rebase.c", "view/test_git_rebase.py -k "
VIEW, VIEW_GUARDS = "view/test_git_view.py -k ", "view/test_git_guards.py -k "
TURNS, FORMATS = "view/test_git_turns.py -k ", "view/test_git_formats.py -k "
STOPPED = "view/test_git_stopped.py -k "

MUTATIONS = [
    skip("view: a renamed reflog is undone", RECORD, "unshare_saved", "0", VIEW_GUARDS + "branch_stays"),
    skip("view: others' entries are put back", "fs/view/derive.c", "put_back_entries", "0", VIEW + "everyday"),
    skip("view: new files are excluded", "fs/view/derive.c", "derive_exclude", "-ENODATA", VIEW + "everyday"),
    skip("view: racy entries", "fs/view/derive.c", "is_racy", "false", VIEW + "same_size"),
    skip("view: a folded directory", "fs/view/derive.c", "unfold", "true", FORMATS + "sparse_cone"),
    skip("view: naming a hidden file", "fs/view/view.c", "check_named", "0", VIEW + "naming"),
    skip("view: git keeps off hidden files", "fs/view/hooks.c", "check_work_tree", "0", VIEW + "'gets_past and False'"),
    skip("view: a commit takes no hidden file", "fs/view/guards.c", "check_files", "0", VIEW + "run_again"),
    replace("view: gc sees all", "fs/view/begin.c", "!(command.traits & SEES_ALL)", "true", VIEW + "gc_keeps"),
    skip("view: work without a write", "fs/view/adopt.c", "adopt", "", VIEW + "without_writing"),
    skip("view: staged and put back", "fs/view/candidates.c", "add_held", "", VIEW + "'without_writing and brief'"),
    skip("view: submodules", "fs/view/submodules.c", "add_submodules", "", FORMATS + "peer_to_record"),
    skip("view: a submodule stays where a peer moved it", "fs/view/submodules.c", "guard_submodule", "0",
         "view/test_git_submodules.py -k beneath_ones_own"),
    skip("view: nested repositories", "fs/view/nested.c", "add_repositories", "", FORMATS + "has_made_inside"),
    skip("view: a rebase passes over files", REBASE, "choose_passed", "false",
         REBASES + "'peers_files_alone and ordinary'"),
    skip("view: a rebase ends with them as they were", REBASE, "guard_passed", "0", REBASES + "would_change"),
    skip("view: a rebase leaves no conflict in them", REBASE, "guard_passing_index", "0", REBASES + "any_conflict"),
    skip("view: a rebase keeps their locks", REBASE, "passed_keep_locks", "", REBASES + "goes_on"),
    skip("view: a rebase does not remove them", "fs/view/hooks.c", "spare", "0",
         REBASES + "'peers_files_alone and ordinary'"),
    skip("view: nobody takes them from a rewound HEAD", "fs/view/rewound.c", "guard_rewound", "0",
         STOPPED + "'rewound_head and start'"),
    skip("view: an unfinished operation keeps its locks", "fs/view/operations.c", "keep_operating", "",
         STOPPED + "'operation_stay and merge'"),
    skip("view: the branch", "fs/view/guards.c", "check_branch", "0", VIEW_GUARDS + "branch_stays"),
    skip("view: others' commits", "fs/view/commits.c", "guard_commits", "0", VIEW_GUARDS + "commit_stays"),
    replace("view: carried commits", "fs/view/commits.c", "?: g_hash_table_lookup(makers, identity_of(item));", ";",
            VIEW_GUARDS + "commit_stays"),
    skip("view: others' stash entries", "fs/view/stash.c", "guard_stash", "0", VIEW_GUARDS + "entry_stays"),
    skip("view: stashed files stay locked", "fs/view/stash.c", "keep_unstashed", "", VIEW_GUARDS + "stays_locked"),
    skip("view: unfinished operations", "fs/view/operations.c", "guard_unfinished", "0", VIEW_GUARDS + "unfinished"),
    skip("view: turns", "fs/view/turn.c", "turn_take", "0", TURNS + "writers_wait"),
    skip("view: a turn begins with fresh caches", "fs/mount/cache/watcher.c", "watcher_sync", "",
         TURNS + "turn_begins"),
    skip("view: a live lock file", "fs/view/lock_files.c", "lock_file_check", "0", TURNS + "lock_file"),
    skip("view: a dead lock file", "fs/view/lock_files.c", "clear", "", TURNS + "lock_file"),
    skip("view: a rewritten lock file", "fs/view/lock_files.c", "note_replaced", "", TURNS + "rewritten"),
]
