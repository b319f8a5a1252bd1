# Tests with real agent programs and package managers. docs/hooks.md names these versions.
.PHONY: test-programs record-events

NPM_PROGRAMS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 opencode-ai@1.19.5 @github/copilot@1.0.102 \
    @google/gemini-cli@0.72.0 pnpm@12.30.1
PROGRAMS ?= $(abspath $(BUILD))/programs
PROGRAMS_PATH := $(PROGRAMS)/node_modules/.bin:$(PROGRAMS)/conda/bin

$(PROGRAMS)/node_modules/.bin/claude:
	npm install --no-fund --no-audit --prefix $(PROGRAMS) $(NPM_PROGRAMS)

# It reads its store from another variable than later versions do.
$(PROGRAMS)/node_modules/.bin/pnpm10: $(PROGRAMS)/node_modules/.bin/claude
	npm install --no-fund --no-audit --prefix $(PROGRAMS)/older pnpm@10.34.10
	ln -sf $(PROGRAMS)/older/node_modules/.bin/pnpm $@

$(PROGRAMS)/conda/bin/uv:
	micromamba create --quiet --yes --prefix $(PROGRAMS)/conda --channel conda-forge uv=0.12.21

test-programs: $(BUILD)/axisfs $(PROGRAMS)/node_modules/.bin/pnpm10 $(PROGRAMS)/conda/bin/uv
	AXISFS=$(abspath $<) $(PYTHON) -B -m pytest tests/programs $(PYTEST_FLAGS) --programs=$(PROGRAMS_PATH)

record-events: $(BUILD)/axisfs $(PROGRAMS)/node_modules/.bin/claude
	cd tests && PATH=$(PROGRAMS_PATH):$$PATH AXISFS=$(abspath $<) $(PYTHON) -B -m support.record_events
