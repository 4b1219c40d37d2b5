// A `context-lsp` command whose path never changes, for terminals and for agents' settings.

import { randomUUID } from "node:crypto";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";

export interface Program {
  command: string;
  /** Those before the subcommand. */
  args: string[];
}

export async function writeLauncher(folder: string, { command, args }: Program): Promise<void> {
  const words = [command, ...args];
  const forShell = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;
  const forBatch = (word: string): string => `"${word.replaceAll("%", "%%")}"`;
  const scripts = [["context-lsp", `#!/bin/sh\nexec ${words.map(forShell).join(" ")} "$@"\n`]];
  if (process.platform === "win32") {
    scripts.push(["context-lsp.cmd", `@${words.map(forBatch).join(" ")} %*\r\n`]);
  }
  await mkdir(folder, { recursive: true });
  for (const [name = "", text = ""] of scripts) {
    // An agent's hook may run it at any moment.
    const draft = join(folder, randomUUID());
    await writeFile(draft, text, { mode: 0o755 });
    await rename(draft, join(folder, name));
  }
}
