/* Texts that are kept as files of their own. The Makefile has to know which objects have one. */
#pragma once

/* Defines `name` as the text of a file in this folder. */
#define EMBED(name, file)                                                                                    \
    extern const char(name)[] __attribute__((visibility("hidden")));                                         \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"fs/cli/programs/" file "\"\n.byte 0\n.popsection")
