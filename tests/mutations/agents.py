"""The guards of subagents, notices and waiting."""
from mutations.kinds import replace, skip

CLAIM = "lockdb/claim.c"
FIND = "lockdb/find.c"
SUBAGENTS, NOTICES = "agents/test_subagents.py -k ", "agents/test_notices.py -k "
CYCLES, TOOLS = "commands/test_wait_cycles.py -k ", "agents/test_tree_wide_tools.py -k "
STALE, WAITS, WAITING = "fs/gate/stale.c", "lockdb/waits.c", "fs/control/waiting.c"

MUTATIONS = [
    replace("subagents: siblings are refused", FIND, "!own || !holder || strcmp(own, holder) == 0", "true",
            SUBAGENTS + "race"),
    replace("subagents: not by the parent", FIND, "!own || !holder || strcmp(own, holder) == 0",
            "!own || (holder && strcmp(own, holder) == 0)", SUBAGENTS + "takes_its_parents"),
    skip("subagents: a parent's lock is taken over", CLAIM, "take_over", "", SUBAGENTS + "race"),
    replace("subagents: a failure takes nothing over", CLAIM, "i < db->taken_over->len", "false",
            SUBAGENTS + "takes_its_parents"),
    replace("subagents: a sibling's handle is fenced", CLAIM, "fence_claim(db, own->inode, own->flags);", "",
            SUBAGENTS + "handle"),
    skip("subagents: behind many locks", FIND, "collect_subagents", "", SUBAGENTS + "behind_many"),
    replace("subagents: a directory's rename", "lockdb/move.c", "subagent ? fourth : NULL", "NULL",
            SUBAGENTS + "renames"),
    replace("subagents: a file's rename", CLAIM, "SELECT max(subagent)", "SELECT NULL", SUBAGENTS + "renames"),
    skip("subagents: unlock", "lockdb/subagents.c", "lock_is_shared_with", "lock->holder_id == agent->id",
         SUBAGENTS + "unlock"),
    replace("subagents: every page passes on", "lockdb/subagents.c", "return locks->len < LOCKDB_PAGE;", "return true;",
            SUBAGENTS + "pass_to"),
    replace("subagents: work is the parent's", "fs/gate/keep/record.c", "caller->family.name", "caller->agent.name",
            SUBAGENTS + "work_is"),
    skip("subagents: stale reads of their own", STALE, "number_of", "(uint64_t)agent->id", SUBAGENTS + "stale_reads"),
    replace("subagents: a stranger's change stays seen", STALE, "agent->subagent && stale_read(",
            "false && stale_read(", SUBAGENTS + "hides_no"),
    replace("subagents: odd ids", "fs/agent/subagent.c", "!is_agent_name(id) || strchr(id, '/')", "false",
            SUBAGENTS + "names"),
    replace("subagents: not beneath run", "fs/gate/naming.c", "if (caller->started)", "if (true)",
            SUBAGENTS + "plain_mount"),
    replace("claims: outlast a prompt", CLAIM, "MAX(hold, 2L * LOCKDB_RENEWAL)", "2L * LOCKDB_RENEWAL",
            SUBAGENTS + "outlasts"),
    replace("claims: end without an edit", FIND, "if (lock->flags & LOCK_UNUSED)", "if (false)",
            SUBAGENTS + "no_edit"),
    replace("claims: an edit makes a lock", CLAIM, "own.flags & flags & LOCK_UNUSED", "own.flags & LOCK_UNUSED",
            SUBAGENTS + "no_edit"),
    skip("notices: a waiter is told of once", "lockdb/notices.c", "is_news", "true", NOTICES + "hears_once"),
    replace("notices: an expiry is looked for", "lockdb/notices.c", "lockdb_sweep(db);", "", NOTICES + "expired"),
    skip("cycles: are found", WAITS, "closes_cycle", "false", CYCLES + "exactly_one"),
    replace("cycles: only one wait ends", WAITING, "lockdb_dequeue(guard.db, client->ticket);", "",
            CYCLES + "exactly_one"),
    replace("cycles: siblings are not one", WAITS, "(int64_t)!lock->subagent", "(int64_t)1", CYCLES + "chain"),
    replace("cycles: behind many locks", FIND, "if (locks->len < MOST_SKIPPED)", "if (true)", CYCLES + "behind"),
    replace("cycles: a commit has time", WAITING, "CYCLE_PATIENCE = 5000", "CYCLE_PATIENCE = 0", CYCLES + "commit"),
    skip("generators: own outputs", STALE, "reads_own_output", "false", TOOLS + "in_turn"),
    skip("generators: only in one command", "fs/agent/tool_call.c", "tool_call_of", "1", TOOLS + "still_guarded"),
]
