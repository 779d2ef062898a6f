# sandbox_test.c puts parsers of its own in the sandbox.

UNIT_LDFLAGS += -Xlinker --wrap=parser_run
