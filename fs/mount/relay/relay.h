/*
 * The relay: a process that waits on a caller's core, and writes the daemon's replies from there.
 *
 * Waking a caller on another core can take longer than all the rest of a request, above all in a virtual
 * machine. The kernel wakes it on its own core only if that runs nothing but the idle class. A thread of that
 * class may starve for seconds, so it must hold nothing that others need. Hence a process, which shares one
 * mailbox with the server, and never has the only copy of a reply: the server writes each too, a moment
 * later, and the kernel takes whichever comes first.
 *
 * One thread at a time calls these, but relay_unstick may run beside them.
 */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

/* The relay is a fork, so call this while the process is small. It ends with the calling thread. */
void relay_start(int device);
void relay_stop(void);
/* Has it wait on this core. */
bool relay_send_to(int core);
/* False once it has been of no use, or has had nothing to do, until the next relay_send_to. */
bool relay_is_waiting(void);
/* Says that a reply is coming, or that none is for a while. */
void relay_expect(void);
void relay_dismiss(void);
/* Like writev on the device. Once the relay has the reply, one that the kernel does not expect is no error.
 */
ssize_t relay_write(int device, const struct iovec *parts, int count);
/* To be called every millisecond or so while there are replies, and then for as long as it returns true. */
bool relay_unstick(void);
