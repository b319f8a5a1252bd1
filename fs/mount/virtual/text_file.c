#include "fs/mount/virtual/text_file.h"

#include "fs/control/listing.h"
#include "fs/control/report.h"

struct text_file {
    struct mutex mutex; /* guards all */
    GString *text;      /* the content from `start` on, as far as it has been produced */
    size_t start;
    struct listing_place place;
    struct table_layout layout;
};

struct text_file *text_file_new(const char *text)
{
    struct text_file *file = g_new(struct text_file, 1);
    *file = (struct text_file){.mutex = MUTEX(RANK_CLIENT), .text = g_string_new(text), .place.done = true};
    return file;
}

static void append_part(struct text_file *file)
{
    g_autoptr(GPtrArray) locks = g_ptr_array_new_with_free_func((GDestroyNotify)lock_free);
    if (listing_part(NULL, 0, &file->place, LISTING_PART, locks)) {
        g_autofree char *why = text_escape(lockdb_why());
        g_string_append_printf(file->text, "axisfs: %s\n", why);
        file->place.done = true;
        return;
    }
    g_autoptr(json_t) objects = locks_json(locks);
    g_autofree char *rows = locks_table(objects, &file->layout);
    g_string_append(file->text, rows);
}

static void start_over(struct text_file *file)
{
    lock_cursor_clear(&file->place.cursor);
    file->place = (struct listing_place){0};
    file->layout = (struct table_layout){0};
    file->start = 0;
    g_string_truncate(file->text, 0);
    append_part(file);
}

struct text_file *text_file_of_locks(bool lazily)
{
    struct text_file *file = text_file_new("");
    /* So that a read starts over. */
    file->start = SIZE_MAX;
    if (!lazily)
        start_over(file);
    return file;
}

void text_file_free(struct text_file *file)
{
    lock_cursor_clear(&file->place.cursor);
    g_string_free(file->text, true);
    g_free(file);
}

/* Produces the text up to `end`, and forgets what lies before `offset` to make room. */
static void reach(struct text_file *file, size_t offset, size_t end)
{
    if (offset < file->start)
        start_over(file);
    while (!file->place.done && file->start + file->text->len < end) {
        size_t passed = MIN(offset - file->start, file->text->len);
        g_string_erase(file->text, 0, (gssize)passed);
        file->start += passed;
        append_part(file);
    }
}

void text_file_read(fuse_req_t request, struct text_file *file, size_t size, off_t offset)
{
    mutex_lock(&file->mutex);
    reach(file, (size_t)offset, (size_t)offset + size);
    size_t first = MIN((size_t)offset - file->start, file->text->len);
    size = MIN(size, file->text->len - first);
    /* Copied, because the file may be closed as soon as the reply is out. */
    g_autofree char *bytes = g_memdup2(file->text->str + first, size);
    mutex_unlock(&file->mutex);
    fuse_reply_buf(request, bytes, size);
}
