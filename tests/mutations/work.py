"""The guards of owners and kept versions."""
from mutations.kinds import replace, skip

KEEP, INGEST, OWNERS, LOG = "fs/gate/keep/keep.c", "fs/history/ingest.c", "fs/history/owners.c", "fs/history/log.c"
VERSIONS, OWNED = "work/test_versions.py -k ", "work/test_owners.py -k "
LIMITS, FAULTS = "work/test_history_limits.py -k ", "work/test_history_faults.py -k "
WORK, USERS = "work/test_work_commands.py -k ", "work/test_history_users.py"

MUTATIONS = [
    skip("work: a version is kept", KEEP, "keep_before", "0", "work/test_work_model.py"),
    replace("work: a removal is never thinned", KEEP, "(fate == OVERWRITTEN || fate == REPLACED) && !caller->puts_back",
            "!caller->puts_back", VERSIONS + "thinned"),
    replace("work: what git replaces is never thinned", KEEP, "is_by_process(caller, &end->file); }",
            "true; }", VERSIONS + "thinned"),
    replace("work: a new owner is never thinned", KEEP, "if (end->claim == CLAIM_TAKEN)", "if (false)",
            VERSIONS + "change_of_owner"),
    replace("work: an exec makes another writer", "fs/gate/keep/saves.c",
            "lockdb_hash(caller->puts_back, caller->program, strlen(caller->program))", "0", VERSIONS + "it_becomes"),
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
    skip("work: a failed restore is taken back", "fs/cli/work/placing.c", "take_back", "0", FAULTS + "last_file"),
    skip("work: room for a restore", "fs/cli/work/copying.c", "check_room", "0", FAULTS + "fill_the_disk"),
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
