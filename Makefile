# `make` builds the command and the library; `make test` also builds and runs the tests.
# Nothing here fetches packages: scripts/demo and scripts/test install the missing ones.
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
FUZZ_CC ?= clang-19
# Optimising would take longer than the short run does.
FUZZ_CFLAGS ?= -O0 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	-fno-sanitize-coverage=trace-cmp

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 $(WERROR)
PACKAGES := glib-2.0 jansson libzstd libxxhash libdw libelf libmicrohttpd
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
SRC_CFLAGS := -std=gnu11 -Iinclude -Isrc -D_GNU_SOURCE -pthread $(WARNINGS) $(PACKAGE_CFLAGS)
SRC_LIBS := $(shell pkg-config --libs $(PACKAGES)) -liberty -pthread
TEST_CFLAGS := $(SRC_CFLAGS) -Itests -DSOURCE_ROOT='"$(CURDIR)"'
TEST_LIBS := -lcriterion $(SRC_LIBS)

SOURCES := $(filter-out src/cli/main.c,$(wildcard src/*/*.c src/*/*/*.c))
SUPPORT_SOURCES := $(wildcard tests/support/*.c)
TEST_SOURCES := $(wildcard tests/*_test.c)
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
SUPPORT_OBJECTS := $(SUPPORT_SOURCES:%.c=$(BUILD)/%.o)
TESTS := $(TEST_SOURCES:%.c=$(BUILD)/%)

.PHONY: all tests test fuzzer install uninstall deb format check-format tidy clean
.DELETE_ON_ERROR:

all: $(BUILD)/unravel $(BUILD)/libunravel.so

include preload/library.mk
$(BUILD)/libunravel.so: override CFLAGS += $(WERROR)

$(BUILD)/unravel: $(BUILD)/src/cli/main.o $(BUILD)/src.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(SRC_LIBS)

# Appending to a new archive keeps objects of the same name from different folders.
$(BUILD)/src.a: $(OBJECTS)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/src/%.o: src/%.c
	@mkdir -p $(@D)
	$(CC) $(SRC_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/src/lab/page.o: $(wildcard src/lab/page/*)

$(BUILD)/tests/%.o: tests/%.c
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/tests/support.a: $(SUPPORT_OBJECTS)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) qcs $@ $^

$(TESTS): %: %.o $(BUILD)/tests/support.a $(BUILD)/src.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(TEST_LIBS)

tests: all $(TESTS)

test: tests
	@scripts/run-tests $(TESTS)

# A build of its own, since all of src/ needs the sanitizers. scripts/fuzz runs it.
fuzzer:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) CFLAGS='$(FUZZ_CFLAGS)' $(BUILD)/fuzz/fuzzer

$(BUILD)/fuzzer: $(FUZZ_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/src.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(SRC_LIBS)

VERSION := $(shell sed -n 's/.*UNRAVEL_VERSION "\(.*\)"/\1/p' src/base/version.h)
DEB ?= $(BUILD)/unravel_$(VERSION)_amd64.deb
ROOT = $(DESTDIR)$(PREFIX)
HEADERS := $(wildcard include/unravel/*.h)
DOCS := README.md CHANGELOG.md $(wildcard docs/*.md docs/*.png samples/*)
COMPLETION := share/bash-completion/completions/unravel

# The command and the library find each other through ../lib and ../bin, so neither folder can move.
install: all
	install -D -m 755 $(BUILD)/unravel "$(ROOT)/bin/unravel"
	install -D -m 644 $(BUILD)/libunravel.so "$(ROOT)/lib/libunravel.so"
	install -D -m 644 -t "$(ROOT)/include/unravel" $(HEADERS)
	install -D -m 644 scripts/packaging/unravel.bash "$(ROOT)/$(COMPLETION)"
	for file in $(DOCS); do install -D -m 644 $$file "$(ROOT)/share/doc/unravel/$$file" || exit; done
	install -d "$(ROOT)/lib/pkgconfig" "$(ROOT)/share/man/man1"
	umask 022; scripts/packaging/pkg-config "$(PREFIX)" $(VERSION) >"$(ROOT)/lib/pkgconfig/unravel.pc"
	umask 022; scripts/packaging/manual $(BUILD)/unravel >"$(ROOT)/share/man/man1/unravel.1"

uninstall:
	$(RM) -r $(foreach path,bin/unravel lib/libunravel.so lib/pkgconfig/unravel.pc include/unravel \
		share/doc/unravel share/man/man1/unravel.1 $(COMPLETION),"$(ROOT)/$(path)")

deb: all
	tree=$$(mktemp -d) && trap 'rm -rf "$$tree"' EXIT && \
		$(MAKE) --old-file=all install PREFIX=/usr DESTDIR="$$tree" && \
		scripts/packaging/deb "$$tree" $(VERSION) "$(DEB)"

C_FILES = $(shell find $(wildcard include preload src tests samples scripts) \
	-name '*.[ch]' -o -name '*.cc')

format:
	$(CLANG_FORMAT) -i $(C_FILES)

check-format:
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)

# One target per file, so that `make -j tidy` runs in parallel and `make tidy/FILE` checks one.
# Samples and the programs that tests monitor are wrong on purpose, so they are left out.
tidy: $(addprefix tidy/,$(SOURCES) src/cli/main.c $(SUPPORT_SOURCES) $(TEST_SOURCES) \
	$(FUZZ_SOURCES) $(wildcard preload/*.c preload/*/*.c))

tidy/preload/%:
	@$(CLANG_TIDY) --quiet preload/$* -- $(PRELOAD_CFLAGS)

tidy/%:
	@$(CLANG_TIDY) --quiet $* -- $(TEST_CFLAGS)

clean:
	$(RM) -r $(BUILD)

-include $(wildcard $(patsubst %.c,$(BUILD)/%.d,$(SOURCES) src/cli/main.c $(SUPPORT_SOURCES) \
	$(TEST_SOURCES) $(FUZZ_SOURCES)))
