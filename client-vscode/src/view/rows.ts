// A timeline entry as the few plain lines that its row shows.

import MarkdownIt, { type Token } from "markdown-it";
import type { Checkpoint, Explanation, TimelineEntry } from "../protocol";
import { saving } from "../wording";
import type { Marker, Row } from "./messages";

const ROW_CHARACTERS = 600;
const BEFORE_MATCH = 24;
const TYPED_START = 16;
// An entry's text ends with its tool calls, which are no Markdown: `__init__` must stay as it is.
const FIRST_CALL = /^[\w.:-]+\(\{/m;
const markdown = new MarkdownIt();

export function rowOf(
  entry: TimelineEntry,
  { byFile, turns }: Pick<Explanation, "byFile" | "turns">,
  query = "",
): Row {
  const { id, role, tokens, pinned, state } = entry;
  const file = byFile.find(({ ids }) => ids.includes(id))?.label;
  // An agent may put pages of its own before what the user typed.
  const typed = turns.find(({ firstId }) => firstId === id)?.label.slice(0, TYPED_START);
  const start = query
    ? Math.max(0, matchIn(entry.text, query) - BEFORE_MATCH)
    : Math.max(0, entry.text.startsWith("<") ? entry.text.indexOf(typed ?? "") : 0);
  const shown = entry.text.slice(start, start + ROW_CHARACTERS).toWellFormed();
  const plain = role === "assistant" && !query ? withoutMarkdown(shown) : shown;
  const text = (start ? "…" : "") + plain.replace(/\n\s*\n/g, "\n").trim();
  return { id, role, tokens, pinned, state, text, file, note: text ? undefined : noteFor(entry) };
}

export function markerOf(checkpoint: Checkpoint): Marker {
  const { edits, number = 0, title, byAgent } = checkpoint;
  const last = edits.findLast(({ kind }) => kind === "summary") ?? edits.at(-1);
  return { number, title, saving: saving(checkpoint), byAgent, afterId: last?.lastId ?? 0 };
}

/** The whole query, or else the first of its words that is there. */
function matchIn(text: string, query: string): number {
  const lower = text.toLowerCase();
  const needles = [query, ...query.split(/\s+/)].map((needle) => needle.toLowerCase());
  return needles.map((needle) => lower.indexOf(needle)).find((place) => place >= 0) ?? 0;
}

function withoutMarkdown(text: string): string {
  const calls = FIRST_CALL.exec(text)?.index ?? text.length;
  return markdown.parse(text.slice(0, calls), {}).map(textOf).join("") + text.slice(calls);
}

function textOf(token: Token): string {
  if (token.children) return token.children.map(textOf).join("") + (token.block ? "\n" : "");
  if (token.type === "list_item_open") return token.info ? `${token.info}. ` : "• ";
  return token.type.endsWith("break") ? "\n" : token.content;
}

function noteFor({ message }: TimelineEntry): string {
  const stored = JSON.stringify(message);
  if (/"(redacted_)?(thinking|reasoning|thought)/.test(stored)) return "Thinking, not shown";
  return /image|inline_?data/i.test(stored) ? "A picture" : "No text";
}
