// The lens above a server in mcp.json. Its tools are known only once it runs, so the user is asked.

import * as vscode from "vscode";
import type { Server } from "../server/server";
import { inert } from "../wording";

export interface ServerLens {
  root: string;
  server: string;
  name: string;
  launch: string;
  model?: string;
}

export async function priceServer(server: Server, lens: ServerLens): Promise<void> {
  if (!vscode.workspace.isTrusted) {
    throw new Error("Trust this workspace first: pricing an MCP server means running it.");
  }
  const { root, name, launch, model } = lens;
  const question = `Start the MCP server "${name}" to count its tools?`;
  const detail = `${launch}\n\nIt runs with your rights, and is stopped once it has listed them.`;
  if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, "Start"))) return;
  const location = vscode.ProgressLocation.Notification;
  const { mcpServers } = await vscode.window.withProgress(
    { location, title: inert(`Asking "${name}" for its tools`), cancellable: true },
    (_, token) =>
      server.request("context/discover", { root, model, startServers: [lens.server] }, token),
  );
  const { error } = mcpServers.find((each) => each.name === name && each.error) ?? {};
  if (error) throw new Error(`"${name}" was not priced. ${error}`);
}
