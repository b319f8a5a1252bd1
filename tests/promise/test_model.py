"""Random operations by three agents, each result predicted by a model. docs/testing.md says how it works."""
import collections
import itertools
import os

import hypothesis
import pytest
from hypothesis import strategies

from support import actions
from support.model_run import STEP_SIZE, Run

SETUPS = [(mounts, names) for mounts in ("one_mount", "two_mounts") for names in ("exact", "folded")]
OPERATIONS = int(os.environ.get("MODEL_OPERATIONS", 10000))
SEED = int(os.environ.get("MODEL_SEED", 1))
STEPS = 200
# A step of zeros is left out, which is how a failure shrinks.
EXAMPLES = strategies.lists(strategies.binary(min_size=STEP_SIZE, max_size=STEP_SIZE), min_size=STEPS, max_size=STEPS)
PHASES = [hypothesis.Phase.generate] + [hypothesis.Phase.shrink] * ("MODEL_SHRINK" in os.environ)


def three_agents(scene, mounts, flags):
    if mounts == "one_mount":
        return scene.agents("shared", "alice", "bob", "carol", flags=flags)
    point = scene.path("shared")
    os.mkdir(point)
    scene.daemon(point, *flags, scene.repo, point)
    return [scene.mount("alice", *flags), scene.run_agent("bob", root=point), scene.run_agent("carol", root=point)]


@pytest.mark.timeout(0 if "MODEL_OPERATIONS" in os.environ else 600)
@pytest.mark.parametrize("mounts, names", SETUPS)
def test_every_result_is_as_the_model_predicts(scene, mounts, names):
    agents = three_agents(scene, mounts, ["--fold-names"] * (names == "folded"))
    for agent in agents:
        agent.call(actions.hush)
    counts, tops, failures = collections.Counter(), itertools.count(), []

    @hypothesis.settings(max_examples=50 if OPERATIONS > 50000 else 20, deadline=None, database=None, phases=PHASES,
                         suppress_health_check=list(hypothesis.HealthCheck), verbosity=hypothesis.Verbosity.quiet,
                         report_multiple_bugs=False)
    @hypothesis.given(EXAMPLES)
    def agrees(steps):
        try:
            Run(scene, agents, names == "folded", f"w{next(tops)}", counts).play(steps)
        except AssertionError as error:
            failures.append(str(error))
            raise

    for batch in itertools.count():
        try:
            hypothesis.seed(f"{SEED} {mounts} {names} {batch}")(agrees)()
        except (AssertionError, hypothesis.errors.Flaky):
            pytest.fail(f"seed {SEED}, after {counts['operations']} operations:\n{failures[-1]}", pytrace=False)
        if counts["operations"] >= OPERATIONS / len(SETUPS):
            break
    print(f"\n{mounts}, {names} names, seed {SEED}: {dict(sorted(counts.items()))}")
    assert min(counts["ok"], counts["EBUSY"]) > counts["operations"] / 10
