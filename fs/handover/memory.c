/* Pieces lie end to end in a memfd, each behind a tag with its size, so that they can be walked. */
#include "fs/handover/memory.h"

#include <sys/mman.h>
#include <sys/resource.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#define MAY_POINT_TO_HEAP __lsan_register_root_region
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#define MAY_POINT_TO_HEAP(start, size) ((void)0)
#endif

/* Sizes go up in steps of GRAIN for the first FINE classes, and double from there. */
enum { GRAIN = 16, FINE = 64, CLASSES = FINE + 24, GROWTH = 1 << 18, PAGE = 1 << 16 };

struct tag {
    uint8_t kind, class;
    bool claimed;
    uint8_t unused[5];
};

/* Constant once the first server runs. */
static int file = -1;
static char *base;
static size_t reserved;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards these and `used`; innermost of all */
static size_t length;
static GPtrArray *spare[CLASSES];

static GPtrArray *found[PIECES];

static struct handover_head *head(void)
{
    return (struct handover_head *)base;
}

static struct tag *tag_of(void *piece)
{
    return (struct tag *)piece - 1;
}

static size_t size_of(unsigned class)
{
    return class <= FINE ? (size_t) class * GRAIN : (size_t)FINE * GRAIN << (class - FINE);
}

static unsigned class_for(size_t size)
{
    size_t grains = (sizeof(struct tag) + size + GRAIN - 1) / GRAIN;
    return grains <= FINE ? (unsigned)grains : FINE + g_bit_storage((grains - 1) / FINE);
}

static bool is_shared(const void *piece)
{
    return (uintptr_t)piece - (uintptr_t)base < reserved;
}

struct handover_head *handover_attach(int fd)
{
    /* Addresses cost nothing, but ulimit -v counts them. */
    size_t size = sizeof(void *) > 4 ? (size_t)8 << 30 : (size_t)512 << 20;
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        size = MIN(size, limit.rlim_cur / 8);
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    madvise(mapped, size, MADV_DONTDUMP);
    file = fd;
    base = mapped;
    reserved = size;
    return head();
}

struct handover_head *handover_create(void)
{
    AUTO_FD fd = memfd_create("handover", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, sizeof(struct handover_head)) < 0 || !handover_attach(fd))
        return NULL;
    take_fd(&fd);
    head()->format = HANDOVER_FORMAT;
    head()->used = sizeof(struct handover_head);
    return head();
}

int handover_fd(void)
{
    return file;
}

static void add_spare(struct tag *tag)
{
    spare[tag->class] = spare[tag->class] ?: g_ptr_array_new();
    g_ptr_array_add(spare[tag->class], tag);
}

uint64_t handover_load(void)
{
    struct stat about = {0};
    fstat(file, &about);
    length = (size_t)about.st_size;
    MAY_POINT_TO_HEAP(base, length);
    for (size_t kind = 0; kind < PIECES; kind++)
        found[kind] = g_ptr_array_new();
    for (size_t at = sizeof(struct handover_head); at < head()->used;) {
        struct tag *tag = (struct tag *)(base + at);
        g_assert(tag->class && tag->class < CLASSES && tag->kind < PIECES);
        tag->claimed = false;
        if (tag->kind == PIECE_FREE)
            add_spare(tag);
        else
            g_ptr_array_add(found[tag->kind], tag + 1);
        at += size_of(tag->class);
    }
    return head()->generation++;
}

void *handover_found(enum piece kind, size_t place)
{
    return found[kind] && place < found[kind]->len ? found[kind]->pdata[place] : NULL;
}

void *handover_single(enum piece kind, size_t size)
{
    return handover_found(kind, 0) ?: handover_commit(handover_new(size), kind);
}

void *handover_claim(uint64_t ref)
{
    if (ref)
        tag_of(handover_at(ref))->claimed = true;
    return handover_at(ref);
}

void handover_sweep(void)
{
    for (size_t kind = 0; kind < PIECES; kind++) {
        for (unsigned i = 0; kind >= PIECE_PART && i < found[kind]->len; i++)
            if (!tag_of(found[kind]->pdata[i])->claimed)
                handover_free(found[kind]->pdata[i]);
        g_clear_pointer(&found[kind], g_ptr_array_unref);
    }
}

static struct tag *cut_new(unsigned class)
{
    size_t end = head()->used + size_of(class), longer = (end / GROWTH + 1) * GROWTH;
    if (end > length) {
        if (longer > reserved || ftruncate(file, (off_t)longer) < 0)
            return NULL;
        MAY_POINT_TO_HEAP(base + length, longer - length);
        length = longer;
    }
    struct tag *tag = (struct tag *)(base + head()->used);
    *tag = (struct tag){.class = (uint8_t) class};
    handover_fence();
    head()->used = end;
    return tag;
}

void *handover_new(size_t size)
{
    unsigned class = class_for(size);
    if (!base)
        return g_malloc0(size);
    pthread_mutex_lock(&mutex);
    GPtrArray *spares = class < CLASSES && spare[class] && spare[class]->len ? spare[class] : NULL;
    struct tag *tag = spares            ? g_ptr_array_steal_index_fast(spares, spares->len - 1)
                      : class < CLASSES ? cut_new(class)
                                        : NULL;
    pthread_mutex_unlock(&mutex);
    if (!tag) {
        head()->incomplete = true;
        return g_malloc0(size);
    }
    ASAN_UNPOISON_MEMORY_REGION(tag + 1, size);
    /* It is no part that handover_load found, even if it lies where one did. */
    tag->claimed = true;
    return spares ? memset(tag + 1, 0, size) : tag + 1;
}

void *handover_commit(void *piece, enum piece kind)
{
    handover_fence();
    if (is_shared(piece))
        tag_of(piece)->kind = (uint8_t)kind;
    handover_fence();
    return piece;
}

void handover_free(void *piece)
{
    if (!is_shared(piece)) {
        g_free(piece);
        return;
    }
    struct tag *tag = tag_of(handover_commit(piece, PIECE_FREE));
    tag->claimed = true;
    size_t size = size_of(tag->class), first = ((size_t)((char *)piece - base) / PAGE + 1) * PAGE;
    if (size > 2 * (size_t)PAGE)
        fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)first,
                  (off_t)(size - 2 * (size_t)PAGE));
    ASAN_POISON_MEMORY_REGION(piece, size - sizeof *tag);
    pthread_mutex_lock(&mutex);
    add_spare(tag);
    pthread_mutex_unlock(&mutex);
}

uint64_t handover_ref(const void *piece)
{
    return piece ? (uintptr_t)piece - (uintptr_t)base : 0;
}

void *handover_at(uint64_t ref)
{
    return ref ? GSIZE_TO_POINTER((uintptr_t)base + ref) : NULL;
}

void handover_replace(uint64_t *ref, void *part)
{
    void *former = handover_at(*ref);
    *ref = handover_ref(handover_commit(part, PIECE_PART));
    handover_free(former);
}

const struct handover_bytes *handover_bytes_at(uint64_t ref)
{
    static const struct handover_bytes empty;
    return handover_at(ref) ?: &empty;
}

void handover_append(uint64_t *ref, const void *bytes, size_t size)
{
    const struct handover_bytes *old = handover_bytes_at(*ref);
    if (!*ref || old->size + size > old->room) {
        struct handover_bytes *larger = handover_new(sizeof *larger + 2 * old->size + size);
        memcpy(larger, old, sizeof *old + old->size);
        larger->room = 2 * old->size + size;
        handover_replace(ref, larger);
    }
    struct handover_bytes *string = handover_at(*ref);
    memcpy(string->at + string->size, bytes, size);
    handover_fence();
    string->size += size;
}
