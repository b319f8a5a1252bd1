# The model, the race, eight agents' git, takeovers and the fuzzers at length. See docs/testing.md.
OPERATIONS ?= 1000000
CROWD_SECONDS ?= 600
CROWD_LAYOUT ?= shared
KILLS ?= 1000
SEED ?= $(shell date +%s)
SOAK = AXISFS=$(abspath $(BUILD)/axisfs) MODEL_SEED=$(SEED) $(PYTHON) -B -m pytest -q -rP

.PHONY: soak soak-model soak-work soak-race soak-view soak-restart soak-threads

soak: soak-model soak-work soak-race soak-view soak-restart soak-threads soak-fuzz

soak-model: $(BUILD)/axisfs
	MODEL_OPERATIONS=$(OPERATIONS) $(SOAK) -n auto tests/promise/test_model.py

soak-work: $(BUILD)/axisfs
	WORK_OPERATIONS=$$(($(OPERATIONS) / 100)) $(SOAK) -n 2 --show-capture=no -rf tests/work/test_work_model.py

soak-race: $(BUILD)/axisfs
	RACE_OPERATIONS=$$(($(OPERATIONS) / 5)) $(SOAK) tests/promise/test_race.py

soak-view: $(BUILD)/axisfs
	CROWD_SECONDS=$(CROWD_SECONDS) $(SOAK) --timeout=$$(($(CROWD_SECONDS) + 300)) tests/view/test_git_crowd.py \
	    -k $(CROWD_LAYOUT)

soak-restart: $(BUILD)/axisfs
	AXISFS_KILLS=$(KILLS) AXISFS_SEED=$(SEED) $(SOAK) tests/restart/test_under_load.py

soak-threads:
	$(MAKE) soak-race $(THREAD_SANITIZER) OPERATIONS=$$(($(OPERATIONS) / 5))
