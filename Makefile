VERSION := 0.1.0
PREFIX ?= /usr/local
BUILD ?= build
CFLAGS ?= -O2 -g

PACKAGES := fuse3 sqlite3 libutf8proc glib-2.0 jansson libgit2 mount
# -isystem: warnings are about our code, not the libraries' headers.
INCLUDES := -I. $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(PACKAGES) 2>/dev/null))
DEFINES := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DFUSE_USE_VERSION=35 -DAXISFS_VERSION='"$(VERSION)"'
COMPILE := -std=gnu11 -pthread -Wall -Wextra $(DEFINES) $(INCLUDES)
LIBRARIES := -pthread $(shell pkg-config --libs $(PACKAGES) 2>/dev/null)

SOURCES := $(wildcard lockdb/*.c fs/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

.PHONY: all clean dependencies

all: $(BUILD)/axisfs

$(BUILD)/axisfs: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/%.o: %.c Makefile | dependencies
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

dependencies:
	@pkg-config --print-errors --exists $(PACKAGES) || \
	    { echo "Libraries are missing. On Debian or Ubuntu, run: scripts/install-packages build" >&2; exit 1; }

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
