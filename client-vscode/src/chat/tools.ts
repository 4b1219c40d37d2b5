// The editor's tools: describing them to the server, and running them.

import * as vscode from "vscode";
import { messageOf } from "../errors";
import type { Json, RecallParams, Setup } from "../protocol";
import type { Server } from "../server/server";
import { SECTION } from "../server/settings";
import { type Block, imageBlock, textBlock } from "./messages";

const RECALL = "context_recall";
// Providers take 128, and one is for recall.
const MOST_TOOLS = 127;

const isMcp = (tool: vscode.LanguageModelToolInformation): boolean => tool.tags.includes("mcp");

function offeredTools(request: vscode.ChatRequest): vscode.LanguageModelToolInformation[] {
  const offer = vscode.workspace.getConfiguration(SECTION).get<string>("chat.tools");
  const named = new Set(request.toolReferences.map(({ name }) => name));
  return vscode.lm.tools
    .filter((tool) => named.has(tool.name) || offer === "all" || (offer === "mcp" && isMcp(tool)))
    .toSorted((a, b) => Number(named.has(b.name)) - Number(named.has(a.name)))
    .slice(0, MOST_TOOLS);
}

export function toolSetup(request: vscode.ChatRequest): Pick<Setup, "tools" | "mcpTools"> {
  // Always in one order, for the provider's prompt cache.
  const offered = offeredTools(request).toSorted((a, b) => a.name.localeCompare(b.name));
  const tools: Json[] = [];
  const mcpTools = new Map<string, Json[]>();
  for (const tool of offered) {
    const { name, description, inputSchema: parameters } = tool;
    const described = { type: "function", function: { name, description, parameters } };
    const server = /^mcp_([^_]+)_/.exec(name)?.[1] ?? "mcp";
    if (isMcp(tool)) mcpTools.set(server, [...(mcpTools.get(server) ?? []), described]);
    else tools.push(described);
  }
  return { tools, mcpTools: Object.fromEntries(mcpTools) };
}

/** A failure is the call's result, so that the model can go on. */
export async function runTool(
  server: Server,
  sessionId: string,
  { callId, name, input }: vscode.LanguageModelToolCallPart,
  request: vscode.ChatRequest,
  token: vscode.CancellationToken,
): Promise<Json> {
  const result = (content: string | Block[]): Json => ({
    role: "tool",
    tool_call_id: callId,
    content,
  });
  try {
    if (name === RECALL) return result(await recall(server, sessionId, input));
    if (!offeredTools(request).some((tool) => tool.name === name)) {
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
