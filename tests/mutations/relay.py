from mutations.kinds import replace, skip

RELAY = "fs/mount/relay/relay.c"
TESTS = "filesystem/test_relay.py -k "
ENDING = "agents/test_unprivileged.py -k leads_through"

MUTATIONS = [
    replace("relay: the server writes each reply too", RELAY, "ssize_t written = write(device, box->bytes, box->size);",
            "ssize_t written = (ssize_t)box->size;", TESTS + "relay_loses"),
    replace("relay: its reply is no failed one", RELAY, "written < 0 && errno == ENOENT ?", "false ?",
            TESTS + "holds_nothing"),
    replace("relay: a reply that it leaves is taken back", RELAY,
            "box->posted && g_get_monotonic_time() < until;", "box->posted && until;", TESTS + "stuck_in_a_write"),
    replace("relay: a large reply", RELAY, "part->iov_len > sizeof box->bytes - box->size", "false",
            TESTS + "too_large"),
    replace("relay: one descriptor", RELAY, "closefrom(DEVICE + 1);", "", TESTS + "holds_nothing"),
    skip("relay: moved when stuck", RELAY, "relay_unstick", "", TESTS + "stuck_in_a_write"),
    replace("relay: ends with its server", RELAY, "!child_follow(server)", "alarm(60) && server",
            TESTS + "ends_with_its_server"),
    skip("relay: ends before unmounting", RELAY, "relay_stop", "", ENDING),
    skip("notifier: ends before unmounting", "fs/mount/cache/notifier.c", "notifier_stop", "", ENDING),
    replace("relay: the daemon's cores", RELAY, "|| !CPU_ISSET(core, &cores)", "", TESTS + "daemons_cores"),
    replace("relay: the idle class", RELAY, "sched_setscheduler(0, SCHED_IDLE", "sched_setscheduler(0, SCHED_OTHER",
            TESTS + "holds_nothing"),
]
