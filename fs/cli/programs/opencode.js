// Turns opencode's plugin calls into events for `axisfs hook`. opencode.c defines `axisfs` above this.
import { execFile } from "node:child_process";

const TOOLS = { write: "Write", edit: "Edit", multiedit: "Edit", apply_patch: "apply_patch", bash: "Bash" };

export const Axisfs = async ({ client, directory }) => {
  const subagents = new Map();
  let guidance;

  // A subagent is a session that has a parent.
  async function subagentOf(id) {
    if (id && !subagents.has(id)) {
      const session = await client.session.get({ path: { id } }).catch(() => undefined);
      subagents.set(id, session?.data?.parentID ? id : undefined);
    }
    return subagents.get(id);
  }

  // What the model should read. Whatever goes wrong, that is nothing.
  async function hook(name, session, fields) {
    const event = { hook_event_name: name, cwd: directory, agent_id: await subagentOf(session), ...fields };
    return new Promise((resolve) => {
      const child = execFile(axisfs, ["hook", "opencode"], { cwd: "/" }, (_, output) => resolve(output));
      child.stdin.on("error", () => {}).end(JSON.stringify(event));
    }).then((output) => JSON.parse(output).text).catch(() => undefined);
  }

  const call = (tool, args) => ({
    tool_name: TOOLS[tool] ?? "other",
    tool_input: { file_path: args?.filePath, command: args?.patchText ?? args?.command },
  });

  return {
    "experimental.chat.system.transform": async (_, { system }) => {
      guidance ??= await hook("SessionStart");
      // Some model servers take only one system message.
      if (guidance) system.push([...system.splice(-1), guidance].join("\n\n"));
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const refusal = tool in TOOLS && tool !== "bash" && (await hook("PreToolUse", sessionID, call(tool, args)));
      if (refusal) throw new Error(refusal);
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      const subagent = tool === "task" && !result?.metadata?.background && result?.metadata?.sessionId;
      if (subagent) await hook("SubagentStop", subagent);
      if (typeof result?.output !== "string") return;
      const news = await hook("PostToolUse", sessionID, { ...call(tool, args), tool_response: { text: result.output } });
      if (news) result.output += "\n\n" + news;
    },
    "shell.env": async ({ sessionID }, { env }) => {
      const subagent = await subagentOf(sessionID);
      if (subagent) env.AXIS_SUBAGENT = subagent;
    },
    // A subagent that failed, or ran in the background, ends without a result of the task tool.
    event: async ({ event }) => {
      const session = event.type === "session.idle" && event.properties.sessionID;
      if (subagents.get(session)) await hook("SubagentStop", session);
    },
  };
};
