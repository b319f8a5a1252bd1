#include "fs/gate/pass.h"

int gate_pass(struct change *change, const char *first, const char *second,
              int (*apply)(const struct change *change))
{
    int error;
    do {
        error = gate_enter(change) ?: gate_resolve(&change->ends[0], first);
        if (!error && second)
            error = gate_resolve(&change->ends[1], second);
        if (!error)
            error = gate_finish(change, gate_admit(change) ?: apply(change));
    } while (gate_leave(change));
    return error;
}
