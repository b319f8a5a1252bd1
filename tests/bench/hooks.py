"""What the hooks of `axisfs start` add to a tool call: one before it and one after, each through a shell."""
import json
import statistics
import subprocess
import time

from bench.stage import Case, call


def median_time(events, rounds):
    def once():
        start = time.perf_counter()
        for event in events:
            subprocess.run(["sh", "-c", "axisfs hook claude"], input=json.dumps(event).encode(), check=True)
        return time.perf_counter() - start
    return statistics.median(once() for _ in range(rounds))


def hooks_of(tool, **fields):
    def measure(stage, count):
        stage.alice, lead = stage.scene.viewers(stage.layout, "alice", "lead")
        if stage.layout == "separate":
            lead = stage.scene.agent("lead", lead.root, environment={"AXIS_LAUNCH": "-"})
        stage.hold(count)
        events = [{"hook_event_name": name, "cwd": lead.root, "tool_name": tool, **fields,
                   "tool_input": {"file_path": "README", "command": "ls"}} for name in ("PreToolUse", "PostToolUse")]
        return f"{call(lead, median_time, events, 200) * 1000:.1f} ms"
    return measure


CASES = [
    Case("both hooks of an edit, {:,} locks (goal: 20 ms)", 10000, hooks_of("Edit")),
    Case("both hooks of a subagent's edit, {:,} locks (goal: 20 ms)", 10000, hooks_of("Edit", agent_id="one")),
    Case("both hooks of a shell command, {:,} locks (goal: 20 ms)", 10000, hooks_of("Bash")),
]
