# Tests of the manual, the completions and the package.

TEST_BUILDS += installables
TEST_TARGETS += test-package
BARE ?= /var/tmp/dwell-bare$(BARE_RELEASE:%=-%)

.PHONY: test-package test-bare

test-package: installables static workloads
	@$(need_root)
	$(PYTEST) tests/package

# Too slow for CI. BARE_COMMAND='sudo make test' runs that there instead.
test-bare: export BARE_COMMAND ?= tests/package/new-user.sh
test-bare:
	@$(need_root)
	@tests/setup/install.sh $(PACKAGES)/bare.txt
	env -u MAKEFLAGS tests/package/bare.sh $(BARE) "$$BARE_COMMAND"
