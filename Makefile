EXTENSION = scheduler
EXTVERSION = 0.2.0

MODULE_big = scheduler
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*/*.c src/*/*/*.c src/*/*/*/*.c)))
INSTALL_SQL = sql/$(EXTENSION)--$(EXTVERSION).sql
UPDATE_SQL = sql/$(EXTENSION)--0.1.0--$(EXTVERSION).sql
DATA = sql/$(EXTENSION)--0.1.0.sql
DATA_built = $(INSTALL_SQL) $(UPDATE_SQL)

names = $(basename $(notdir $(sort $(wildcard $(1)))))

REGRESS = $(filter-out $(EXTENSION)--%,$(call names,sql/*.sql))
REGRESS_OPTS = --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale
ISOLATION = $(call names,test/specs/*.spec)
ISOLATION_OPTS = $(REGRESS_OPTS) --inputdir=test

PG_CPPFLAGS = -Isrc -I$(libpq_srcdir)
PG_CFLAGS = -MMD -MP
SHLIB_LINK = -Wl,--version-script=src/exports.map $(libpq)
EXTRA_CLEAN = $(foreach suffix,d gcda gcno,$(OBJS:.o=.$(suffix))) \
	.build-flags examples/worker/worker test/chaos/chaos.so

# Nothing here is called per row, so bitcode for the JIT would buy nothing.
override with_llvm = no

# Our own Asserts work in any server.  The sanitized build runs them too.
ifneq ($(ASSERT)$(SANITIZE),)
PG_CPPFLAGS += -DUSE_ASSERT_CHECKING
endif

ifdef SANITIZE
PG_CFLAGS += -fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g \
	-include test/sanitize/palloc_guard.h
else ifdef COVERAGE
PG_CFLAGS += --coverage -O0 -U_FORTIFY_SOURCE
endif

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# Both scripts have the parts in sql/extension, among their own, in name order.
parts = $(foreach name,$(sort $(call names,sql/extension/*.sql sql/$(1)/*.sql)), \
	$(wildcard sql/$(1)/$(name).sql sql/extension/$(name).sql))

$(INSTALL_SQL): $(call parts,install) sql/install
$(UPDATE_SQL): $(call parts,update) sql/update
$(DATA_built): sql/extension
	cat $(filter %.sql,$^) > $@

# Rebuild when a header, the server or a compiler flag changes.
-include $(OBJS:.o=.d)
BUILD_FLAGS := $(CC) $(CPPFLAGS) $(CFLAGS)
$(OBJS): .build-flags
.build-flags: FORCE
	@echo '$(BUILD_FLAGS)' | cmp -s - $@ || echo '$(BUILD_FLAGS)' > $@

examples: $(basename $(wildcard examples/worker/worker.c))

examples/worker/worker: $(wildcard examples/worker/*.[ch]) .build-flags
	$(CC) $(filter-out $(PG_CFLAGS),$(CFLAGS)) $(CPPFLAGS) -pthread \
		$(filter %.c,$^) $(LDFLAGS) $(libpq) -o $@

# The seeded test of the runtime is a library of its own, with the layers that it drives.
CHAOS_OBJS = $(filter $(addprefix src/,common/% model/% solver/% schedule/% runtime/% simulator/events.o),$(OBJS))
examples: $(patsubst %.c,%.so,$(wildcard test/chaos/chaos.c))
test/chaos/chaos.so: $(wildcard test/chaos/*.[ch]) $(CHAOS_OBJS)
	$(CC) $(filter-out -MMD -MP,$(CFLAGS)) $(CFLAGS_SL) $(CPPFLAGS) -shared -Wl,-Bsymbolic \
		$(filter-out %.h,$^) $(LDFLAGS) -lm -o $@

dist:
	git archive --prefix=$(EXTENSION)-$(EXTVERSION)/ -o $(EXTENSION)-$(EXTVERSION).zip HEAD

.PHONY: dist examples FORCE
