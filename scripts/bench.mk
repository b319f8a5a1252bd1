.PHONY: bench

bench: $(BUILD)/axisfs
	cd tests && AXISFS=$(abspath $<) $(PYTHON) -B -m bench $(BENCH_FLAGS)
