// The agents that `context-lsp run` knows, and how a terminal starts each.

export interface Agent {
  /** As the server names it. */
  id: string;
  name: string;
  program: string;
  resume: string;
}

export const AGENTS: Agent[] = [
  { id: "claude-code", name: "Claude Code", program: "claude", resume: "--resume" },
  { id: "codex", name: "Codex", program: "codex", resume: "resume" },
  { id: "gemini-cli", name: "Gemini CLI", program: "gemini", resume: "--resume" },
  { id: "opencode", name: "opencode", program: "opencode", resume: "--session" },
];

export function commandLine({ program, resume }: Agent, conversation = ""): string {
  // The id comes from a file, and goes to a shell.
  const again = /^\w[\w-]*$/.test(conversation) ? ` ${resume} ${conversation}` : "";
  // PowerShell would take a bare `--` for its own.
  return `context-lsp run ${process.platform === "win32" ? '"--"' : "--"} ${program}${again}`;
}
