import { homedir } from "node:os";
import type { ExtensionContext } from "vscode";
import which from "which";
import { environmentOf, isInstalled } from "./environment";
import { serverPath } from "./settings";

export interface Program {
  command: string;
  args: string[];
}

/** The configured server, else one on PATH, else the one that this extension installed. */
export async function locate(context: ExtensionContext): Promise<Program | undefined> {
  const configured = serverPath().replace(/^~(?=[\\/])/, homedir);
  const command = await which(configured || "context-lsp", { nothrow: true });
  if (command) return { command, args: ["serve"] };
  if (configured) {
    throw new Error(`${configured} is not a program. Mend or clear contextLsp.server.path.`);
  }
  const environment = await environmentOf(context);
  if (!isInstalled(environment)) return undefined;
  return { command: environment.python, args: ["-I", "-m", "context_lsp", "serve"] };
}
