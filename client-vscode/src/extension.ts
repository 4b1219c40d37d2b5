import * as vscode from "vscode";
import { ActiveSession } from "./activeSession";
import type { ContextApi } from "./api";
import { createParticipant } from "./chat/participant";
import { CompactionCommands } from "./commands/compaction";
import { installServer } from "./commands/install";
import { PreviewCommands } from "./commands/preview";
import { SessionCommands } from "./commands/sessions";
import { Documents } from "./documents";
import { AnnouncedError, isCancellation, messageOf } from "./errors";
import { setKey } from "./server/keys";
import { Server } from "./server/server";
import { createGauge } from "./statusBar";
import { Summarizers } from "./summarizers";
import { ContextView } from "./view/contextView";
import { inert } from "./wording";

let started: Server | undefined;

export function activate(context: vscode.ExtensionContext): ContextApi {
  const summarizers = new Summarizers(context.globalState);
  const server = (started = new Server(context, summarizers.summarize.bind(summarizers)));
  const active = new ActiveSession(context, server);
  const compaction = new CompactionCommands(server, active);
  const preview = new PreviewCommands(server, active, compaction);
  const sessions = new SessionCommands(server, active);
  const documents = new Documents(server);
  const view = new ContextView(context.extensionUri, server, active);
  const { executeCommand } = vscode.commands;
  let installing: Promise<void> | undefined;

  const commands: Record<string, (sessionId?: string, id?: number, on?: boolean) => unknown> = {
    showUsage: () => executeCommand("contextLsp.view.focus"),
    compact: () => compaction.compact(),
    previewCompaction: () => preview.preview(),
    applyPreview: () => preview.apply(),
    undo: (sessionId, number) => compaction.undo(sessionId, number),
    showCheckpoints: () => compaction.showCheckpoints(),
    openCheckpoint: (sessionId = active.id, number) => compaction.openCheckpoint(sessionId, number),
    pin: (sessionId = active.id, id = 0, pinned = true) =>
      server.request("context/pin", { sessionId, id, pinned }),
    switchSession: () => sessions.switch(),
    forkSession: (sessionId, atId) => sessions.fork(sessionId, atId),
    deleteSession: () => sessions.delete(),
    openTranscript: () => sessions.openTranscript(),
    readConversation: (sessionId = active.id, id) => documents.open(sessionId, id),
    followAgent: () => sessions.follow(),
    continueInChat: (sessionId) => sessions.continueInChat(sessionId),
    openChat: () =>
      executeCommand("workbench.action.chat.open", { query: "@context ", isPartialQuery: true }),
    setApiKey: () => setKey(context.secrets),
    installServer: () =>
      (installing ??= installServer(context, server).finally(() => (installing = undefined))),
    restartServer: () => server.restart(),
  };

  context.subscriptions.push(
    ...Object.entries(commands).map(([name, run]) => registerCommand(name, run)),
    vscode.window.registerWebviewViewProvider("contextLsp.view", view),
    createGauge(server, active),
    createParticipant(server, active, summarizers, sessions.spare),
    documents.register(),
    preview,
  );
  void server.restart();
  return {
    version: 1,
    request: server.request.bind(server),
    show: active.show.bind(active),
    registerSummarizer: summarizers.register.bind(summarizers),
    onDidChange: server.changed.event,
    onDidCompact: server.compacted.event,
  };
}

export async function deactivate(): Promise<void> {
  await started?.stop();
}

function registerCommand(name: string, run: (...args: never[]) => unknown): vscode.Disposable {
  return vscode.commands.registerCommand(`contextLsp.${name}`, async (...args: never[]) => {
    try {
      // A menu passes its own context, which is no session's id.
      await (typeof args[0] === "string" ? run(...args) : run());
    } catch (error) {
      if (isCancellation(error) || error instanceof AnnouncedError) return;
      void vscode.window.showErrorMessage(inert(messageOf(error)));
    }
  });
}
