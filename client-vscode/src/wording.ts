// How figures are named and written, wherever they are drawn.

import type { Breakdown, Categories, Checkpoint } from "./protocol";

export interface Category {
  key: keyof Categories;
  label: string;
  colour: string;
}

// An image in a hover cannot read the theme, so these show on light and on dark.
export const CATEGORIES: Category[] = [
  { key: "systemPrompt", label: "System prompt", colour: "#a074e8" },
  { key: "instructions", label: "Instructions", colour: "#d9730d" },
  { key: "systemTools", label: "System tools", colour: "#1a9e8f" },
  { key: "mcpTools", label: "MCP tools", colour: "#db5a9b" },
  { key: "messages", label: "Messages", colour: "#3b8eea" },
  { key: "freeSpace", label: "Free space", colour: "#8888884d" },
  { key: "buffer", label: "Buffer", colour: "#888888b0" },
];

const BASES: Record<string, string | undefined> = {
  counted: "Counted with the model's tokenizer",
  estimated: "Estimated",
  reported: "Reported by the provider",
};

export const count = (tokens: number): string => tokens.toLocaleString("en-US");
export const percent = (breakdown: Breakdown): string => `${Math.floor(breakdown.percent)}%`;
export const basis = (breakdown: Breakdown): string => BASES[breakdown.basis] ?? breakdown.basis;

export function share(tokens: number, window: number): string {
  const value = (100 * tokens) / window;
  return value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`;
}

export function usage({ used, window }: { used: number; window: number }): string {
  return `${count(used)} / ${count(window)} tokens`;
}

export function saving(checkpoint: Checkpoint): string {
  return `from ${count(checkpoint.tokensBefore)} to ${count(checkpoint.tokensAfter)} tokens`;
}

/** A notification turns `[text](command:…)` into a link, and has no way to escape it. */
export const inert = (text: string): string => text.replaceAll("](", "]\u200b(");

/** A list item or a status text turns `$(name)` into an icon. */
export const iconless = (text: string): string => text.replaceAll("$(", "\\$(");
