/*
 * The history's log. Each line of the input becomes a record, a record that a killed daemon left half
 * written, a record with one byte changed, or rubbish, by its first byte. The reader must find every whole
 * record.
 */
#include "fs/history/log.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static struct tree tree;
static int log_fd;

static void remove_state(void)
{
    unlinkat(tree.state_fd, "history/log", 0);
    unlinkat(tree.state_fd, "history", AT_REMOVEDIR);
    rmdir(tree.state);
}

static void make_state(void)
{
    tree.state = g_dir_make_tmp("axisfs-fuzz-XXXXXX", NULL);
    tree.state_fd = open(tree.state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    g_assert_true(fstat(tree.state_fd, &tree.state_file) == 0);
    atexit(remove_state);
    log_start(&tree);
    log_fd = log_open();
    g_assert_true(log_fd >= 0);
}

static int64_t log_end(void)
{
    return lseek(log_fd, 0, SEEK_END);
}

/* Returns the record's size. */
static uint32_t append(const uint8_t *line, size_t size)
{
    g_autofree char *path = text_of(line, size);
    struct record record = {{.time = 1, .found = FOUND_CONTENT, .length = (int64_t)size},
                            .path = path,
                            .agent = "alice",
                            .content = (const char *)line};
    rank_take(RANK_SECTION);
    g_assert_true(log_append(&record) == 0);
    rank_drop(RANK_SECTION);
    return record.head.size;
}

struct whole {
    int64_t end;
    const uint8_t *line;
    size_t size;
};

static void write_line(const uint8_t *line, size_t size, GArray *wholes)
{
    int64_t start = log_end();
    unsigned place = size > 2 ? line[1] | (unsigned)line[2] << 8 : 0;
    if (*line == 'r') {
        append(line, size);
        g_array_append_val(wholes, ((struct whole){log_end(), line, size}));
    } else if (*line == 'h') {
        g_assert_true(ftruncate(log_fd, start + place % append(line, size)) == 0);
    } else if (*line == 'c') {
        g_assert_true(pwrite(log_fd, line + size - 1, 1, start + place % append(line, size)) == 1);
    } else {
        g_assert_true(pwrite(log_fd, line, size, start) == (ssize_t)size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!tree.state)
        make_state();
    g_assert_true(ftruncate(log_fd, 0) == 0);
    g_autoptr(GArray) wholes = g_array_new(false, false, sizeof(struct whole));
    for (size_t start = 0, length; start < size; start += length + 1) {
        const uint8_t *newline = memchr(data + start, '\n', size - start);
        length = newline ? (size_t)(newline - data) - start : size - start;
        if (length)
            write_line(data + start, length, wholes);
    }
    g_autoptr(GByteArray) buffer = g_byte_array_new();
    struct record record = {0};
    unsigned found = 0;
    for (int64_t offset = 0, end = log_end(), before = 0; log_next(log_fd, &offset, end, buffer, &record);
         before = offset) {
        g_assert_true(before < offset && offset <= end);
        g_assert_true(record.program + strlen(record.program) < record.content);
        const struct whole *next = found < wholes->len ? &g_array_index(wholes, struct whole, found) : NULL;
        if (!next || next->end != offset || record.head.length != (int64_t)next->size)
            continue;
        g_assert_true(memcmp(record.content, next->line, next->size) == 0 && same(record.agent, "alice"));
        found++;
    }
    g_assert_true(found == wholes->len);
    return 0;
}
