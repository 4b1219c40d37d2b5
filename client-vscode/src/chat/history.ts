// Finding the session behind a chat, and bringing it into line with what the chat shows.
//
// The editor gives a chat no id, and does not say that a request was edited or retried. So each
// reply carries a receipt, and the newest receipt in the history says where the session should be.

import * as vscode from "vscode";
import { reasonOf } from "../errors";
import type { Json, Setup } from "../protocol";
import type { Server } from "../server/server";
import { userMessage } from "./attachments";

export interface Receipt {
  sessionId: string;
  /** The session's last entry when the reply ended. */
  lastId: number;
  /** The newest checkpoint that the chat has told of. */
  told: number;
  /** The newest checkpoint that stood then, or 0. */
  standing?: number;
  /** The window that the editor gave for the model. */
  window?: number;
}

type Turn = vscode.ChatRequestTurn | vscode.ChatResponseTurn;

export async function resume(
  server: Server,
  history: readonly Turn[],
  setup: Setup & { model: string },
): Promise<Receipt> {
  let diverged = false;
  for (const [index, turn] of [...history.entries()].reverse()) {
    const receipt = receiptOf(turn);
    if (!receipt) continue;
    if (!(await stands(server, receipt))) {
      diverged = true;
      continue;
    }
    const { sessionId, lastId } = receipt;
    // A copy of this chat has rewound the session and gone its own way, and must keep it.
    const own = diverged
      ? (await server.request("context/fork", { sessionId, atId: lastId })).sessionId
      : sessionId;
    await server.request("context/rewind", { sessionId: own, toId: lastId });
    await update(server, own, setup, receipt.window);
    return replay(
      server,
      { ...receipt, sessionId: own, window: setup.window },
      history.slice(index + 1),
    );
  }
  const { sessionId } = await server.request("context/create", setup);
  return replay(server, { sessionId, lastId: 0, told: 0, window: setup.window }, history);
}

/** `advertised` is the window that the editor gave last time. */
export async function update(
  server: Server,
  sessionId: string,
  setup: Setup,
  advertised?: number,
): Promise<void> {
  const { breakdown } = await server.request("context/get", { sessionId });
  // A limit that a refusal taught, or that the user set, is truer than the one advertised.
  const learned = breakdown.warnings.some(({ code }) => code === "learnedWindow");
  const stays = breakdown.model === setup.model && (learned || advertised === setup.window);
  const window = stays ? undefined : setup.window;
  await server.request("context/update", { ...setup, sessionId, window });
}

/** Moves the receipt on. */
export async function append(server: Server, receipt: Receipt, messages: Json[]): Promise<void> {
  const params = { sessionId: receipt.sessionId, messages, afterId: receipt.lastId };
  const { ids } = await server.request("context/append", params);
  receipt.lastId = ids.at(-1) ?? receipt.lastId;
}

function receiptOf(turn: Turn): Receipt | undefined {
  return "result" in turn ? (turn.result.metadata?.receipt as Receipt | undefined) : undefined;
}

async function stands(server: Server, { sessionId, lastId }: Receipt): Promise<boolean> {
  try {
    const params = { sessionId, beforeId: lastId + 1, limit: 1 };
    const { entries } = await server.request("context/timeline", params);
    return (entries[0]?.id ?? 0) === lastId;
  } catch (error) {
    if (reasonOf(error) === "unknownSession") return false;
    throw error;
  }
}

/** Turns that the session lacks, as when a reload cut one short, come from what the chat shows. */
async function replay(server: Server, receipt: Receipt, turns: readonly Turn[]): Promise<Receipt> {
  const messages: Json[] = [];
  for (const turn of turns.filter(({ command }) => !command)) {
    if ("prompt" in turn) {
      messages.push(await userMessage(turn));
      continue;
    }
    const parts = turn.response.filter((part) => part instanceof vscode.ChatResponseMarkdownPart);
    const content = parts.map(({ value }) => value.value).join("");
    if (content) messages.push({ role: "assistant", content });
  }
  if (messages.length) await append(server, receipt, messages);
  return receipt;
}
