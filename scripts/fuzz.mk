# Each target in tests/fuzz/; FUZZ=ignore picks one. `make fuzz` is seeded, so that chance has little say in its result.
# `make soak-fuzz` looks for new inputs, and keeps what it learns in the build.
FUZZ ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang
FUZZ_MAKE = $(MAKE) fuzz-targets BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) \
    CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

.PHONY: fuzz soak-fuzz fuzz-targets

# The values that the code compares would bring addresses and clocks into the inputs.
fuzz:
	rm -rf $(BUILD)/fuzz/seeded
	+$(FUZZ_MAKE) CORPUS=seeded FUZZ_FLAGS='-seed=1 -runs=100000 -max_total_time=10 -reload=0 -use_cmp=0'

soak-fuzz:
	+$(FUZZ_MAKE) CORPUS=corpus FUZZ_FLAGS='-seed=$(SEED) -max_total_time=$(FUZZ_SECONDS)'

$(BUILD)/fuzz-%: $(BUILD)/tests/fuzz/%.o $(filter-out $(BUILD)/fs/cli/%,$(OBJECTS))
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBRARIES)

fuzz-targets: $(FUZZ:%=$(BUILD)/fuzz-%)
	@set -e; for name in $(FUZZ); do \
	    corpus=$(BUILD)/$(CORPUS)/$$name; mkdir -p $$corpus; \
	    split -l 1 --filter='head -c -1 | tr "~^" "\n\0" > $$FILE' tests/fuzz/seeds/$$name $$corpus/seed-; \
	    G_SLICE=always-malloc $(BUILD)/fuzz-$$name $(FUZZ_FLAGS) -max_len=2048 -timeout=30 \
	        -artifact_prefix=$(BUILD)/$$name- $$corpus > $$corpus.log 2>&1 || { tail -n 60 $$corpus.log; exit 1; }; \
	    echo "$$name: $$(grep '^Done' $$corpus.log), $$(grep '^INFO: Seed' $$corpus.log | cut -c7-)"; \
	done

-include $(FUZZ:%=$(BUILD)/tests/fuzz/%.d)
