import * as vscode from "vscode";
import type { ActiveSession } from "../activeSession";
import { literal } from "../breakdownMarkdown";
import { isCancellation, messageOf } from "../errors";
import type { Setup } from "../protocol";
import type { Server } from "../server/server";
import type { Summarizers } from "../summarizers";
import { type Receipt, resume, update } from "./history";
import { reply } from "./reply";
import { chatSetup } from "./setup";
import { SLASH_COMMANDS } from "./slashCommands";

export function createParticipant(
  server: Server,
  active: ActiveSession,
  summarizers: Summarizers,
  spareForks: Set<string>,
): vscode.ChatParticipant {
  /** A chat writes to a copy, because the session may be another chat's or another agent's. */
  async function takeOver(source: string, setup: Setup): Promise<Receipt> {
    if (!source) throw new Error('Run "Context: Continue in Chat", or give a session\'s id.');
    const { sessionId } = spareForks.delete(source)
      ? { sessionId: source }
      : await server.request("context/fork", { sessionId: source });
    const { checkpoints } = await server.request("context/checkpoints", { sessionId });
    const { lastId } = await server.request("context/get", { sessionId });
    await update(server, sessionId, setup);
    return { sessionId, lastId, told: checkpoints[0]?.number ?? 0 };
  }

  const handle: vscode.ChatRequestHandler = async (request, { history }, stream, token) => {
    let receipt: Receipt | undefined;
    try {
      await summarizers.picked(request.model);
      const setup = await chatSetup(server, request);
      receipt = await (request.command === "continue"
        ? takeOver(request.prompt.trim(), setup)
        : resume(server, history, setup));
      await active.show(receipt.sessionId);
      const answer = SLASH_COMMANDS[request.command ?? ""] ?? reply;
      await answer({ server, receipt, request, stream, token });
      return { metadata: { receipt } };
    } catch (error) {
      if (token.isCancellationRequested || isCancellation(error)) return { metadata: { receipt } };
      return { metadata: { receipt }, errorDetails: { message: literal(messageOf(error)) } };
    }
  };

  const participant = vscode.chat.createChatParticipant("contextLsp.chat", handle);
  participant.iconPath = new vscode.ThemeIcon("context-ring-14");
  return participant;
}
