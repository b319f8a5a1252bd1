"""The guards between trees."""
from mutations.kinds import replace, skip

RACE = "sharing/test_shared_race.py -k "
RULES, FAULTS = "sharing/test_shared_rules.py -k ", "sharing/test_shared_faults.py -k "
COMMANDS, JOINING = "sharing/test_shared_commands.py -k ", "sharing/test_joining.py -k "
CLAIMS = "lockdb/shared/claims.c"

MUTATIONS = [
    replace("sharing: the key is folded", "lockdb/shared/batch.c", "lockdb_fold(name)", "g_strdup(name)",
            RACE + "'thousand and clones'"),
    replace("sharing: a claim on a server is atomic", "lockdb/shared/postgres.c",
            "if (batch->committed) append_own(&query, 1, lock);", "", RACE + "'thousand and clones'"),
    replace("sharing: a claim checks what is in its way", CLAIMS, '" AND NOT EXISTS (SELECT 1 FROM axisfs.claims c'
            ' WHERE " IN_THE_WAY', '" AND NOT EXISTS (SELECT 1 FROM axisfs.claims c WHERE false AND " IN_THE_WAY',
            RACE + "'thousand and worktrees'"),
    replace("sharing: a reservation above", CLAIMS, "slash && slash[1];", "slash && false;",
            RULES + "'every_kind and worktrees'"),
    replace("sharing: a release names its token", CLAIMS, "AND tree = ?2 AND token = ?3", "AND tree = ?2 AND ?3 <> ''",
            FAULTS + "arrives_late"),
    replace("sharing: a new epoch ends the grants", CLAIMS, "epoch = epoch + 1, expires = 0 WHERE \" RUN_OUT",
            "expires = 0 WHERE \" RUN_OUT", FAULTS + "'past_its_lease or cannot_renew'"),
    replace("sharing: a lease runs out", "fs/share/asking.c", "lockdb_uptime() < lease.until ? lease",
            "true ? lease", FAULTS + "cannot_renew"),
    skip("sharing: a lost claim is given back", "fs/share/survey.c", "find_left_over", "true",
         FAULTS + "answer_was_lost"),
    skip("sharing: claims that the store has lost", "fs/share/survey.c", "revoke_missing", "",
         FAULTS + "has_lost_them"),
    skip("sharing: a commit holds", "fs/share/commits.c", "review_grants", "true",
         RULES + "'until_the_other_tree and worktrees'"),
    skip("sharing: a commit that is reset into work", "fs/share/survey.c", "spare_undone", "",
         RULES + "'reset_into_work and worktrees'"),
    skip("sharing: a reset is its own worktree's to judge", "fs/share/survey.c", "is_left_to_its_tree", "false",
         RULES + "'reset_into_work and worktrees'"),
    replace("sharing: a commit that has left its branch", "fs/share/commits.c", "(left || !has_branch)", "!has_branch",
            RULES + "'left_its_branch and worktrees'"),
    skip("sharing: a switch claims no older commits", "fs/share/commits.c", "last_switch", "0",
         RULES + "'older_branch and worktrees'"),
    replace("sharing: dates that were set by hand", "fs/share/merged.c",
            "verdict_on(question, first->parent) == ID_MERGED", "false", RULES + "'their_dates and worktrees'"),
    replace("sharing: a pop that is committed at once", "fs/share/gate.c", '"stash",', "",
            RULES + "'commits_at_once and worktrees'"),
    replace("sharing: a clone gets its history", "fs/share/position.c", "|| known->shallow != shallow", "",
            JOINING + "shallow_clone"),
    skip("sharing: a squash counts as merged", "fs/share/merged.c", "find_all_contents", "",
         RULES + "'until_the_other_tree and worktrees'"),
    skip("sharing: a conflict may be edited", "fs/share/gate.c", "is_in_conflict", "false",
         RULES + "'conflicts and worktrees'"),
    skip("sharing: a renamed directory", "fs/share/gate.c", "moves_directory", "false",
         RULES + "'renamed_directory and worktrees'"),
    skip("sharing: force waits for the holder's tree", "fs/share/mail.c", "end_claim", "",
         COMMANDS + "'force_stops and worktrees'"),
    replace("sharing: a copy is another tree", "fs/share/member.c", 'lockdb_inode(directory, ""),', "0,",
            COMMANDS + "copy_of_a_clone"),
    skip("sharing: an unknown project", "fs/share/joining.c", "check_known", "0", JOINING + "wrong_server"),
    skip("sharing: a password in the URI", "lockdb/shared/postgres.c", "shared_has_password", "false",
         JOINING + "no_password"),
    skip("sharing: a newer schema", "lockdb/shared/schema.c", "schema_check_format", "0", JOINING + "newer_schema"),
]
