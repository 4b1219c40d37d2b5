// A model's thinking, which goes back to it as it came: Gemini and Claude sign theirs.

import * as vscode from "vscode";

/** An item of `reasoning_details`, which the server counts, and drops once it is stale. */
export interface Thought {
  type: "reasoning.text";
  format: "vscode";
  text: string;
  id?: string;
  metadata?: object;
}

interface ThinkingPart {
  value: string | string[];
  id?: string;
  metadata?: object;
}

// The editor passes these parts on, though its stable API does not declare their class.
const { LanguageModelThinkingPart: Thinking } = vscode as {
  LanguageModelThinkingPart?: new (value: string, id?: string, metadata?: object) => ThinkingPart;
};

/** Pieces of one thought are joined, up to the one that carries its signature. */
export function addThought(thoughts: Thought[], part: unknown): void {
  if (!Thinking || !(part instanceof Thinking)) return;
  const { id, metadata } = part;
  const last = thoughts.at(-1);
  const earlier = last && last.id === id && !last.metadata ? thoughts.pop()?.text : undefined;
  const text = [earlier ?? "", part.value].flat().join("");
  thoughts.push({ type: "reasoning.text", format: "vscode", text, id, metadata });
}

/** An imported conversation's are another provider's, and are left out. The API has no type to give. */
export function thinkingParts(thoughts: Thought[] = []): never[] {
  if (!Thinking) return [];
  return thoughts
    .filter(({ format }: { format?: string }) => format === "vscode")
    .map(({ text, id, metadata }) => new Thinking(text, id, metadata) as never);
}
