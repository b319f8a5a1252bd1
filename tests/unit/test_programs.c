/* Which command lines are agent programs. Arguments are separated by "|". */
#include "fs/agent/programs.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define MODULES "/usr/lib/node_modules/"
#define CLAUDE "/home/me/.local/share/claude/versions/2.1.358"
#define CODEX MODULES "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex"
#define CURSOR "/home/me/.local/share/cursor-agent/versions/2026.08.04/"

static void expect(const char *name, const char *const *lines)
{
    for (; *lines; lines++) {
        g_auto(GStrv) arguments = g_strsplit(*lines, "|", -1);
        const struct program *program = program_of(arguments);
        if (!same(program ? program->name : NULL, name))
            fail_msg("%s: taken for %s", *lines, program ? program->name : "no agent");
    }
}

#define EXPECT(name, ...) expect(name, (const char *const[]){__VA_ARGS__, NULL})

static void agents_are_recognised(void **state G_GNUC_UNUSED)
{
    EXPECT("claude", "claude", "claude||||", "claude|-p|fix it", "/home/me/.local/bin/claude|--resume",
           "node|" MODULES ".bin/claude|-c", "node|" MODULES "@anthropic-ai/claude-code/cli.js",
           "node|" MODULES "@anthropic-ai/claude-code/cli-wrapper.cjs",
           MODULES "@anthropic-ai/claude-code/bin/claude.exe", CLAUDE, CLAUDE "|daemon|run",
           "claude bg-spare|--bg-spare|/tmp/socket");
    EXPECT("codex", "node|" MODULES ".bin/codex|exec", "node|" MODULES "@openai/codex/bin/codex.js",
           CODEX "|--no-daemon", "/opt/codex-x86_64-unknown-linux-musl", "codex-aarch64-unknown-linux-musl");
    EXPECT("gemini", "node|" MODULES ".bin/gemini",
           "/usr/bin/node|--max-old-space-size=12051|/usr/bin/gemini|-p|x",
           "node|" MODULES "@google/gemini-cli/bundle/gemini.js",
           "node|--no-warnings=DEP0040|" MODULES "@google/gemini-cli/dist/index.js");
    EXPECT("opencode", "opencode|run|x", MODULES "opencode-ai/bin/opencode.exe", "node|/usr/bin/opencode",
           MODULES "opencode-linux-x64/bin/opencode");
    EXPECT("aider", "python3|/venv/bin/aider|--yes", "/venv/bin/python3.12|-m|aider", "python|-m|aider.main",
           "python3|/src/aider/__main__.py");
    EXPECT("cursor-agent", "/home/me/.local/bin/agent|--use-system-ca|" CURSOR "index.js",
           "/home/me/.local/bin/cursor-agent|" CURSOR "index.js|-p", "bash|/home/me/.local/bin/cursor-agent");
    EXPECT("qwen", "node|" MODULES ".bin/qwen", "/usr/bin/node|" MODULES "@qwen-code/qwen-code/cli.js");
    EXPECT("copilot", "node|" MODULES ".bin/copilot", MODULES "@github/copilot-linux-x64/copilot");
    EXPECT("amp", "amp", MODULES "@ampcode/cli/bin/amp.exe");
    EXPECT("goose", "goose|session");
    EXPECT("crush", "/usr/bin/crush");
}

static void options_do_not_hide_the_script(void **state G_GNUC_UNUSED)
{
    EXPECT("claude", "/bin/bash|-e|/usr/bin/claude", "bash|-euo|pipefail|/usr/bin/claude", "sh|--|claude",
           "node|-r|hook.js|/usr/bin/claude", "node|--env-file|.env|/usr/bin/claude",
           "bun|run|/usr/bin/claude", "node22|/usr/bin/claude");
    EXPECT("aider", "python3|-X|utf8|-W|ignore|/usr/bin/aider", "python3|-sE|/usr/bin/aider");
}

static void a_prompt_does_not_make_an_agent_a_helper(void **state G_GNUC_UNUSED)
{
    EXPECT("codex", "codex|worker-server crashes, fix it", "codex|worker-server");
    EXPECT("claude", "claude|worker-server", "claude|-p|--ripgrep");
}

static void tools_and_helpers_are_not_agents(void **state G_GNUC_UNUSED)
{
    EXPECT(NULL, "ugrep|-r|x", "bfs|.", "rg|--no-config|--version", CLAUDE "|--ripgrep|x", "claude|--mcp-cli",
           "claude bg-pty-host|--bg-pty-host|/tmp/socket",
           MODULES "@anthropic-ai/claude-code/vendor/ripgrep/x64-linux/rg");
    EXPECT(NULL, "/home/me/.codex/tmp/arg0-linux/codex-arg0AbCdEf/codex-linux-sandbox|--sandbox-policy",
           "codex-linux-sandbox|--apply-seccomp-then-exec|--|ls", "apply_patch", "applypatch",
           CODEX "|--codex-run-as-fs-helper", CODEX "|--codex-run-as-apply-patch|x",
           "node|" MODULES ".bin/codex|--codex-run-as-apply-patch",
           "/proc/self/exe|--codex-run-as-process-setup", CODEX "-code-mode-host",
           "bwrap|--as-pid-1|--|" CODEX);
    EXPECT(NULL, CURSOR "node|" CURSOR "index.js|worker-server", CURSOR "cursorsandbox|--policy|f",
           CURSOR "rg|x", "node|" MODULES "@google/gemini-cli/node_modules/prettier/bin/prettier.cjs");
}

static void naming_an_agent_is_not_being_one(void **state G_GNUC_UNUSED)
{
    EXPECT(NULL, "", "node", "-bash", "agent|--help", "vim|claude", "claudette", "/home/claude/bin/make",
           "python3|lint.py|aider", "node|-e|claude", "python3|-|aider", "python3|-uc|aider",
           "bash|-c|claude", "bash|-euc|cd src; /usr/bin/claude",
           "sh|-xc|ls ~/.local/share/claude/versions/ > list", "node|-r|claude|build.js", "node|-r");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agents_are_recognised),
        cmocka_unit_test(options_do_not_hide_the_script),
        cmocka_unit_test(a_prompt_does_not_make_an_agent_a_helper),
        cmocka_unit_test(tools_and_helpers_are_not_agents),
        cmocka_unit_test(naming_an_agent_is_not_being_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
