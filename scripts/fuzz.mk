# Each target in tests/fuzz/, for FUZZ_SECONDS. `make fuzz FUZZ=ignore` runs one. What they learn stays in the build.
FUZZ ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 3
FUZZ_CC ?= clang

.PHONY: fuzz fuzz-targets

fuzz:
	$(MAKE) fuzz-targets BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) \
	    CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

$(BUILD)/fuzz-%: $(BUILD)/tests/fuzz/%.o $(filter-out $(BUILD)/fs/cli/%,$(OBJECTS))
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBRARIES)

fuzz-targets: $(FUZZ:%=$(BUILD)/fuzz-%)
	@set -e; for name in $(FUZZ); do \
	    corpus=$(BUILD)/corpus/$$name; mkdir -p $$corpus; \
	    split -l 1 --filter='head -c -1 | tr "~^" "\n\0" > $$FILE' tests/fuzz/seeds/$$name $$corpus/seed-; \
	    G_SLICE=always-malloc $(BUILD)/fuzz-$$name -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -timeout=30 \
	        -artifact_prefix=$(BUILD)/$$name- $$corpus > $$corpus.log 2>&1 || { tail -n 60 $$corpus.log; exit 1; }; \
	    echo "$$name: $$(grep '^Done' $$corpus.log)"; \
	done

-include $(FUZZ:%=$(BUILD)/tests/fuzz/%.d)
