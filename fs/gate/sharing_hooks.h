/* What the gate asks of the sharing between trees. See fs/share/sharing.h. */
#pragma once

struct change;
struct end;
/* What a change keeps between its passes through the gate. */
struct sharing_state;

struct sharing_hooks {
    /* One of the gate's checks. */
    int (*check)(struct change *change, struct end *end);
    void (*free)(struct sharing_state *state);
};
