// Running the tools that the model calls.

import * as vscode from "vscode";
import { messageOf } from "../errors";
import type { Json, RecallParams } from "../protocol";
import type { Server } from "../server/server";
import { type Block, imageBlock, textBlock } from "./messages";
import type { Exchange } from "./reply";

const RECALL = "context_recall";

/** A failure is the call's result, so that the model can go on. */
export async function runTool(
  { server, receipt: { sessionId }, offered, request, token }: Exchange,
  { callId, name, input }: vscode.LanguageModelToolCallPart,
): Promise<Json> {
  const result = (content: string | Block[]): Json => ({
    role: "tool",
    tool_call_id: callId,
    content,
  });
  try {
    if (name === RECALL) return result(await recall(server, sessionId, input));
    if (!offered.includes(name)) {
      throw new Error(`${name} is not among the tools of this request.`);
    }
    const { toolInvocationToken } = request;
    const { content } = await vscode.lm.invokeTool(name, { input, toolInvocationToken }, token);
    const blocks = content.map(blockOf);
    const texts = blocks.flatMap((block) => (block.type === "text" ? [block.text] : []));
    return result(texts.length === blocks.length ? texts.join("\n") : blocks);
  } catch (error) {
    return result(`The tool failed: ${messageOf(error)}`);
  }
}

async function recall(server: Server, sessionId: string, input: object): Promise<string> {
  const { query, id, offset } = input as Partial<RecallParams>;
  const page = await server.request("context/recall", { sessionId, query, id, offset });
  const more = page.nextOffset === undefined ? "" : `\n\n[nextOffset: ${page.nextOffset}]`;
  return (page.text || "Nothing was found.") + more;
}

function blockOf(part: unknown): Block {
  if (part instanceof vscode.LanguageModelTextPart) return textBlock(part.value);
  if (part instanceof vscode.LanguageModelPromptTsxPart) return textBlock(textIn(part.value));
  if (!(part instanceof vscode.LanguageModelDataPart)) return textBlock(JSON.stringify(part));
  if (part.mimeType.startsWith("image/")) return imageBlock(part.mimeType, part.data);
  const isText = /^text\/|json|xml/.test(part.mimeType);
  return textBlock(isText ? new TextDecoder().decode(part.data) : `[${part.mimeType} data]`);
}

/** The text in a serialized prompt-tsx tree. */
function textIn(value: unknown): string {
  interface Piece {
    node?: unknown;
    children?: unknown[];
    text?: string;
    lineBreakBefore?: boolean;
  }
  const { node, children, text, lineBreakBefore } = (value ?? {}) as Piece;
  if (text !== undefined) return (lineBreakBefore ? "\n" : "") + text;
  return (node ? [node] : (children ?? [])).map(textIn).join("");
}
