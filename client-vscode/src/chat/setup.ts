import { join } from "node:path";
import * as vscode from "vscode";
import type { Instruction, Setup } from "../protocol";
import type { Server } from "../server/server";
import { chosenSummarizer } from "../server/settings";
import { nameOf } from "../summarizers";
import { toolSetup } from "./tools";

const SYSTEM_PROMPT =
  "You are a programming assistant in the user's editor. Answer in Markdown. Earlier parts of " +
  "this conversation may have been summarized: when you need their exact text, call " +
  "context_recall rather than guess.";

/** The model, instructions and tools as they are now: any may change between two requests. */
export async function chatSetup(
  server: Server,
  request: vscode.ChatRequest,
): Promise<Setup & { model: string }> {
  const folders = vscode.workspace.workspaceFolders ?? [];
  const roots = folders.filter(({ uri }) => uri.scheme === "file").map(({ uri }) => uri.fsPath);
  const where = roots.length ? `\nThe workspace is at ${roots.join(" and ")}.` : "";
  return {
    model: nameOf(request.model),
    window: request.model.maxInputTokens,
    format: "openai-chat",
    systemPrompt: SYSTEM_PROMPT + where,
    instructions: vscode.workspace.isTrusted ? await instructionsIn(server, roots, request) : [],
    ...toolSetup(request),
    settings: { recallTool: true, summarizer: chosenSummarizer() ? null : { provider: "client" } },
  };
}

/** Of those for certain paths, the ones that the editor found to apply to this request. */
async function instructionsIn(
  server: Server,
  roots: string[],
  { references }: vscode.ChatRequest,
): Promise<Instruction[]> {
  const attached = references.flatMap(({ value }) =>
    value instanceof vscode.Uri ? value.fsPath : [],
  );
  const chosen: Instruction[] = [];
  for (const root of roots) {
    const found = await server.request("context/discover", { root });
    for (const { message } of found.warnings) server.log.warn(message);
    const scoped = found.scopedInstructions.filter(({ name }) =>
      attached.includes(join(root, name)),
    );
    chosen.push(...[...found.instructions, ...scoped].map(({ name, text }) => ({ name, text })));
  }
  return chosen;
}
