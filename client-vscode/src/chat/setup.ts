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
    instructions: vscode.workspace.isTrusted ? await instructionsIn(server, roots) : [],
    ...toolSetup(request),
    settings: { recallTool: true, summarizer: chosenSummarizer() ? null : { provider: "client" } },
  };
}

async function instructionsIn(server: Server, roots: string[]): Promise<Instruction[]> {
  const found = await Promise.all(
    roots.map((root) => server.request("context/discover", { root })),
  );
  for (const { message } of found.flatMap(({ warnings }) => warnings)) server.log.warn(message);
  return found.flatMap(({ instructions }) =>
    instructions.map(({ name, text }) => ({ name, text })),
  );
}
