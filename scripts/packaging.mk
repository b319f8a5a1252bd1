ZSH_COMPLETIONS ?= share/zsh/site-functions

# SOURCE:DESTINATION, beneath PREFIX. Both install and uninstall work from this list.
INSTALLED = $(BUILD)/axisfs:bin/axisfs \
    $(BUILD)/axisfs.1:share/man/man1/axisfs.1 \
    scripts/packaging/axisfs.bash:share/bash-completion/completions/axisfs \
    scripts/packaging/axisfs.zsh:$(ZSH_COMPLETIONS)/_axisfs \
    scripts/packaging/axisfs.fish:share/fish/vendor_completions.d/axisfs.fish \
    LICENSE:share/doc/axisfs/copyright \
    $(foreach page,$(wildcard README.md docs/*.md docs/*.svg),$(page):share/doc/axisfs/$(page))

.PHONY: install uninstall deb

$(BUILD)/axisfs.1: scripts/packaging/axisfs.1 Makefile
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< > $@

install: $(BUILD)/axisfs $(BUILD)/axisfs.1
	@set -e; for file in $(INSTALLED); do \
	    case $$file in *:bin/*) mode=755;; *) mode=644;; esac; \
	    install -D -m $$mode "$${file%:*}" "$(DESTDIR)$(PREFIX)/$${file##*:}"; \
	done
	@echo "Installed $(DESTDIR)$(PREFIX)/bin/axisfs, with its manual and completions"

uninstall:
	@set -e; for file in $(INSTALLED); do rm -f "$(DESTDIR)$(PREFIX)/$${file##*:}"; done
	@rmdir "$(DESTDIR)$(PREFIX)/share/doc/axisfs/docs" "$(DESTDIR)$(PREFIX)/share/doc/axisfs" 2>/dev/null || true

deb: $(BUILD)/axisfs
	rm -rf $(BUILD)/deb
	$(MAKE) -s install DESTDIR="$(abspath $(BUILD))/deb/debian/axisfs" PREFIX=/usr \
	    ZSH_COMPLETIONS=share/zsh/vendor-completions >/dev/null
	scripts/packaging/build-deb $(BUILD)/deb $(VERSION) $(BUILD)
