# Installing, and the Debian package. `make reference` writes the tables of commands and options
# into docs/commands.md, which the manual page is made from.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
UNITDIR ?= $(PREFIX)/lib/systemd/system

REFERENCE := docs/commands.md
SHARE := $(BUILD)/share

.PHONY: reference installables install uninstall deb

reference: $(BUILD)/dwell
	{ sed '/^## Commands$$/q' $(REFERENCE) && $< --reference && sed -n '/^## Values$$/,$$p' $(REFERENCE); } \
		>$(BUILD)/commands.md
	cp $(BUILD)/commands.md $(REFERENCE)

$(SHARE)/dwell.1: user/package/manual.sed $(REFERENCE)
	@mkdir -p $(@D)
	sed -Ez -f $^ >$@.md
	lowdown -s -Tman --out-no-smarty -m title=DWELL -m section=1 -m source='dwell $(VERSION)' -o $@ $@.md

installables: $(BUILD)/dwell $(SHARE)/dwell.1

install:
	@$(KEEP_OWNER) $(MAKE) $(PARALLEL) --silent installables
	install -D -m 755 $(BUILD)/dwell '$(DESTDIR)$(BINDIR)/dwell'
	install -D -m 644 $(SHARE)/dwell.1 '$(DESTDIR)$(MANDIR)/man1/dwell.1'
	install -D -m 644 user/package/dwell.bash '$(DESTDIR)$(BASHDIR)/dwell'
	install -D -m 644 user/package/dwell.zsh '$(DESTDIR)$(ZSHDIR)/_dwell'
	install -D -m 644 -t '$(DESTDIR)$(UNITDIR)' user/monitor/dwell-monitor.service
	sed -i 's|/usr/bin/dwell|$(BINDIR)/dwell|' '$(DESTDIR)$(UNITDIR)/dwell-monitor.service'

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/dwell' '$(DESTDIR)$(MANDIR)/man1/dwell.1' \
		'$(DESTDIR)$(BASHDIR)/dwell' '$(DESTDIR)$(ZSHDIR)/_dwell' \
		'$(DESTDIR)$(UNITDIR)/dwell-monitor.service'

deb:
	@tests/setup/install.sh $(PACKAGES)/build.txt $(PACKAGES)/deb.txt
	+@$(KEEP_OWNER) user/package/deb.sh $(VERSION) $(BUILD)
