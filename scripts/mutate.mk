.PHONY: mutate

# ONLY='fence key' tries the mutations with one of those words in their name.
mutate:
	$(PYTHON) scripts/mutate $(ONLY)
