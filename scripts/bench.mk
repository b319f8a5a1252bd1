.PHONY: bench picture

bench: $(BUILD)/axisfs
	cd tests && AXISFS=$(abspath $<) $(PYTHON) -B -m bench $(BENCH_FLAGS)

picture: $(BUILD)/axisfs
	cd tests && AXISFS=$(abspath $<) $(PYTHON) -B -m bench.picture ../docs/watch.svg
