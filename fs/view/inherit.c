/* What a successor has to know of a git process. What is hidden from it, it finds out again. */
#include "fs/handover/memory.h"
#include "fs/view/parts.h"

struct process_notes {
    struct life life;
    unsigned traits;
    int entry;
    bool hides;
    uint64_t items; /* the ref of bytes: each item is an enum process_note and a text with its NUL */
};
HANDED_OVER(struct process_notes, 48);

void process_note(struct git_process *process, enum process_note kind, const char *text)
{
    g_autofree char *item = text ? g_strconcat((char[]){(char)kind, '\0'}, text, NULL) : NULL;
    if (item)
        handover_append(&process->notes->items, item, strlen(item) + 1);
}

void process_notes_start(struct git_process *process)
{
    const struct command *command = &process->command;
    process->notes = handover_new(sizeof *process->notes);
    *process->notes =
        (struct process_notes){process->life, command->traits, command->entry, process->hides, 0};
    process_note(process, NOTE_DIRECTORY, process->directory);
    process_note(process, NOTE_ROOT, process->root);
    for (unsigned i = 0; command->paths && i < command->paths->len; i++)
        process_note(process, NOTE_PATH, command->paths->pdata[i]);
}

void process_notes_commit(struct git_process *process)
{
    handover_commit(process->notes, PIECE_GIT_PROCESS);
}

void process_notes_free(struct git_process *process)
{
    uint64_t items = process->notes->items;
    handover_free(process->notes);
    handover_replace(&items, NULL);
}

static void take_item(struct git_process *process, enum process_note kind, const char *text)
{
    char *path;
    switch (kind) {
    case NOTE_DIRECTORY:
        process->directory = g_strdup(text);
        break;
    case NOTE_ROOT:
        process->root = g_strdup(text);
        break;
    case NOTE_PATH:
        g_ptr_array_add(process->command.paths, g_strdup(text));
        break;
    case NOTE_LEFT_OUT:
        g_hash_table_add(process->left_out, g_strdup(text));
        break;
    case NOTE_TURN:
        g_ptr_array_add(process->turns, g_strdup(text));
        break;
    case NOTE_LITTER: {
        uint64_t inode = g_ascii_strtoull(text, &path, 10);
        g_hash_table_insert(process->litter, g_strdup(path + 1), g_memdup2(&inode, sizeof inode));
        break;
    }
    case NOTE_SERVED:
        process->served = true;
    }
}

void process_notes_load(struct git_process *process, struct process_notes *notes)
{
    process->notes = notes;
    process->life = notes->life;
    process->hides = notes->hides;
    process->command = (struct command){notes->traits, notes->entry, g_ptr_array_new_with_free_func(g_free)};
    handover_claim(notes->items);
    const struct handover_bytes *items = handover_bytes_at(notes->items);
    for (const char *item = items->at; item < items->at + items->size; item += strlen(item) + 1)
        take_item(process, (enum process_note)item[0], item + 1);
}
