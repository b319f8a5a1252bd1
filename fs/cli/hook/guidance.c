/* What a model is told when it starts. It reads this in every request, so each line has to earn its place. */
#include "fs/cli/hook/tool_event.h"

const char hook_guidance[] =
    "Other agents work in this checkout, under axisfs. Your first change to a file locks it for you until "
    "you "
    "commit it or run `axisfs unlock PATH`.\n"
    "- If a file is locked by another agent (EBUSY), work on something else, or run `axisfs wait --timeout "
    "90s "
    "PATH` and then read the file again. Never get round a lock or force one.\n"
    "- \"Stale file handle\" (ESTALE) means that the file changed after you read it. Read it again and redo "
    "your "
    "change. If a generator gets it, read or delete its outputs first.\n"
    "- git shows and commits only your own work. `axisfs status` shows everybody's, and who waits for whom.\n"
    "- All share one branch, so do not switch it. For a branch of your own: `axisfs commit --branch NAME -m "
    "MESSAGE`.\n"
    "- Run formatters and fixers only on the files that you changed, never on the whole tree.\n"
    "- One package install at a time: `axisfs lock --wait 90s node_modules && npm install; axisfs unlock "
    "node_modules`, and alike for other package managers.";
