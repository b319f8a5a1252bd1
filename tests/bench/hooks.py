"""The time of one hook under `axisfs start`, called through a shell as the programs do."""
import json
import resource
import statistics
import subprocess
import time

from bench.stage import Case, call


def times_of(event, rounds):
    def once():
        start = time.perf_counter()
        subprocess.run(["sh", "-c", "axisfs hook claude"], input=json.dumps(event).encode(), check=True)
        return (time.perf_counter() - start) * 1000
    times = [once() for _ in range(rounds)]
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return times, (used.ru_utime + used.ru_stime) * 1000 / rounds


def case(moment, name, tool, **fields):
    def measure(stage, count):
        stage.scene.environment["AXIS_LAUNCH"] = "-"
        stage.alice, lead = stage.scene.viewers(stage.layout, "alice", "lead")
        stage.hold(count)
        times, cpu = call(lead, times_of, {"hook_event_name": name, "cwd": lead.root, "tool_name": tool, **fields,
                                           "tool_input": {"file_path": "README", "command": "ls"}}, 200)
        return f"{statistics.median(times):.1f} ms (fastest {min(times):.1f}, CPU {cpu:.1f})"
    return Case(f"the hook {moment}, {{:,}} locks (goal: 20 ms)", 10000, measure)


CASES = [case("before an edit", "PreToolUse", "Edit"),
         case("before a subagent's edit", "PreToolUse", "Edit", agent_id="one"),
         case("after a shell command", "PostToolUse", "Bash")]
