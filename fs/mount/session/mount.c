#include "fs/mount/session/mount.h"

struct mount mount;
