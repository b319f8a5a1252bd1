VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g

PACKAGES := fuse3 sqlite3 libutf8proc glib-2.0 jansson libgit2 libcrypto libpq mount ncursesw
# -isystem: warnings are about our code, not the libraries' headers.
INCLUDES := -I. $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(PACKAGES) 2>/dev/null))
DEFINES := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DFUSE_USE_VERSION=35 -DAXISFS_VERSION='"$(VERSION)"'
COMPILE := -std=gnu11 -pthread -Wall -Wextra $(DEFINES) $(INCLUDES)
# libpq is loaded when a server is first used.
LIBRARIES := -pthread -ldl $(shell pkg-config --libs $(filter-out libpq,$(PACKAGES)) 2>/dev/null)

SOURCES := $(wildcard lockdb/*.c lockdb/*/*.c fs/*/*.c fs/*/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
OBJECTS_WITHOUT_CLI := $(filter-out $(BUILD)/fs/cli/%,$(OBJECTS))

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))
# The distribution's interpreter, which sees the distribution's pytest.
PYTHON ?= /usr/bin/python3
PYTEST_FLAGS ?= -q -n 3
TESTS ?= tests
# Those in which the daemon's threads meet.
CONCURRENT_TESTS := $(addprefix tests/,promise/test_race.py faults/test_mid_change.py git/test_git_stress.py \
    git/test_git_undo.py git/test_settling.py commands/test_waiting.py commands/test_unmount.py \
    filesystem/test_file_locks.py filesystem/test_freshness.py locks/test_lock_end.py locks/test_virtual.py \
    view/test_git_crowd.py view/test_git_turns.py restart/test_what_goes_on.py sharing/test_shared_race.py \
    sharing/test_shared_commands.py promise/test_bursts.py \
    filesystem/test_relay.py::test_requests_may_overtake_the_thread_whose_reply_was_relayed)
THREAD_SANITIZER := BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread'

.PHONY: all test test-unit test-mounts test-recent-git test-sanitized test-threads lint clean dependencies
.SECONDARY:

all: $(BUILD)/axisfs

$(BUILD)/axisfs: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/%.o: %.c | dependencies
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Texts that EMBED puts into the program.
$(BUILD)/fs/cli/hook/advice.o: fs/cli/programs/guidance.txt
$(BUILD)/fs/cli/programs/claude.o: fs/cli/programs/claude.sh
$(BUILD)/fs/cli/programs/opencode.o: fs/cli/programs/opencode.js

$(BUILD)/tests/unit/test_%: $(BUILD)/tests/unit/test_%.o $(UNIT_SUPPORT) $(OBJECTS_WITHOUT_CLI)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

test: test-unit test-mounts

test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do G_SLICE=always-malloc timeout 120 $$test; done

# One copy serves every build.
LINT_STAGED := build/lint-staged/node_modules/.bin/lint-staged
$(LINT_STAGED):
	npm install --silent --ignore-scripts --no-audit --no-fund --prefix build/lint-staged lint-staged@15.5.2

test-mounts: $(BUILD)/axisfs $(LINT_STAGED)
	AXISFS=$(abspath $<) $(PYTHON) -B -m pytest $(TESTS) $(PYTEST_FLAGS)

# The tests about git again, with the git that RECENT_GIT/bin holds.
RECENT_GIT ?= $(BUILD)/recent-git
$(BUILD)/recent-git/bin/git:
	micromamba create --quiet --yes --prefix $(abspath $(BUILD)/recent-git) --channel conda-forge 'git>=2.54'

test-recent-git: $(BUILD)/axisfs $(LINT_STAGED) $(RECENT_GIT)/bin/git
	PATH=$(abspath $(RECENT_GIT))/bin:$$PATH AXISFS=$(abspath $<) $(PYTHON) -B -m pytest tests $(PYTEST_FLAGS) \
	    --recent-git -k 'git or repositor or settling or ignore'

test-sanitized:
	$(MAKE) test BUILD=$(BUILD)/asan CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'

# The sanitizer has a thread of its own, which does wake in an idle daemon.
test-threads:
	$(MAKE) test-mounts $(THREAD_SANITIZER) TESTS='$(CONCURRENT_TESTS) -k "not idle_daemon"'

lint:
	$(CC) $(COMPILE) -Werror -fsyntax-only $(SOURCES)
	scripts/lint $(COMPILE)

dependencies:
	@pkg-config --print-errors --exists $(PACKAGES) || \
	    { echo "Libraries are missing. On Debian or Ubuntu, run: scripts/install-packages build" >&2; exit 1; }

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(UNIT_TESTS:=.d) $(UNIT_SUPPORT:.o=.d)
include $(wildcard scripts/*.mk)
