// Between the editor's messages and Chat Completions, the format in which a chat is stored.

import * as vscode from "vscode";
import type { Json } from "../protocol";
import { type Thought, thinkingParts } from "./thinking";

export type Block =
  { type: "text"; text: string } | { type: "image_url"; image_url: { url: string } };

interface Message {
  role: string;
  content?: string | Block[] | null;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
  reasoning_details?: Thought[];
}

export interface Answer {
  text: string;
  calls: vscode.LanguageModelToolCallPart[];
  thoughts: Thought[];
}

type Content = vscode.LanguageModelTextPart | vscode.LanguageModelDataPart;

export const textBlock = (text: string): Block => ({ type: "text", text });

export function imageBlock(mimeType: string, data: Uint8Array): Block {
  const url = `data:${mimeType};base64,${Buffer.from(data).toString("base64")}`;
  return { type: "image_url", image_url: { url } };
}

export function assistantMessage({ text, calls, thoughts }: Answer): Json {
  const tool_calls = calls.map(({ callId, name, input }) => ({
    id: callId,
    type: "function",
    function: { name, arguments: JSON.stringify(input) },
  }));
  return {
    role: "assistant",
    content: text || null,
    ...(calls.length ? { tool_calls } : {}),
    ...(thoughts.length ? { reasoning_details: thoughts } : {}),
  };
}

/** The editor has no system role, so system text goes as the user's. */
export function editorMessages(body: Json): vscode.LanguageModelChatMessage[] {
  return (body.messages as Message[]).map((message) => {
    const { role, content, tool_calls, tool_call_id, reasoning_details } = message;
    const parts = contentOf(content);
    if (role === "assistant") {
      const calls = (tool_calls ?? []).map(
        ({ id, function: call }) =>
          new vscode.LanguageModelToolCallPart(id, call.name, inputOf(call.arguments)),
      );
      return vscode.LanguageModelChatMessage.Assistant([
        ...thinkingParts(reasoning_details),
        ...parts,
        ...calls,
      ]);
    }
    return vscode.LanguageModelChatMessage.User(
      tool_call_id ? [new vscode.LanguageModelToolResultPart(tool_call_id, parts)] : parts,
    );
  });
}

export function editorTools(body: Json): vscode.LanguageModelChatTool[] {
  type Tool = { function: { name: string; description?: string; parameters?: object } };
  return ((body.tools ?? []) as Tool[]).map(({ function: { name, description, parameters } }) => ({
    name,
    description: description ?? "",
    inputSchema: parameters,
  }));
}

function contentOf(content: Message["content"]): Content[] {
  const blocks = typeof content === "string" ? [textBlock(content)] : (content ?? []);
  return blocks.map((block) => {
    if (block.type === "text") return new vscode.LanguageModelTextPart(block.text);
    // An imported conversation may hold files, sound and linked images too.
    const url = "image_url" in block ? block.image_url.url : "";
    const [, mimeType, data] = /^data:(.*?);base64,(.*)$/s.exec(url) ?? [];
    return mimeType && data
      ? vscode.LanguageModelDataPart.image(Buffer.from(data, "base64"), mimeType)
      : new vscode.LanguageModelTextPart(`[An attachment that the editor cannot send] ${url}`);
  });
}

/** Another agent's call may have arguments that are not a JSON object. */
function inputOf(text: string): object {
  try {
    const input: unknown = JSON.parse(text);
    return input instanceof Object ? input : { input };
  } catch {
    return { input: text };
  }
}
