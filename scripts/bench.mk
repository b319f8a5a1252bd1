.PHONY: bench picture

$(BUILD)/passthrough: $(BUILD)/tests/bench/passthrough.o $(OBJECTS_WITHOUT_CLI)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

bench: $(BUILD)/axisfs $(BUILD)/passthrough
	cd tests && AXISFS=$(abspath $<) $(PYTHON) -B -m bench $(BENCH_FLAGS)

picture: $(BUILD)/axisfs
	cd tests && AXISFS=$(abspath $<) $(PYTHON) -B -m bench.picture ../docs/watch.svg
