.PHONY: mutate

# ONLY='fence key' tries the mutations with one of those words in their name.
mutate: $(RECENT_GIT)/bin/git
	RECENT_GIT=$(abspath $(RECENT_GIT)) $(PYTHON) scripts/mutate $(ONLY)
