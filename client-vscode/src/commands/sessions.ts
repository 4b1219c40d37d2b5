import * as vscode from "vscode";
import type { ActiveSession } from "../activeSession";
import type { SessionInfo } from "../protocol";
import type { Server } from "../server/server";
import { iconless, usage } from "../wording";

export class SessionCommands {
  /** Forks that no chat has taken yet, so that continuing one needs no further copy. */
  readonly spare = new Set<string>();

  constructor(
    private readonly server: Server,
    private readonly active: ActiveSession,
  ) {}

  async switch(): Promise<void> {
    const picked = await this.pick("Show a session");
    if (picked) await this.active.show(picked.sessionId);
  }

  async fork(source = this.active.id, atId?: number): Promise<void> {
    const { sessionId } = await this.server.request("context/fork", { sessionId: source, atId });
    this.spare.add(sessionId);
    await this.active.show(sessionId);
    const message = "The session is forked, and the gauge now shows the fork.";
    void vscode.window.showInformationMessage(message, "Continue in Chat").then((choice) => {
      if (choice) void vscode.commands.executeCommand("contextLsp.continueInChat", sessionId);
    });
  }

  async delete(): Promise<void> {
    const picked = await this.pick("Delete a session");
    if (!picked) return;
    const detail = picked.readOnly
      ? "The agent's own log is not touched."
      : "Its messages and checkpoints are removed for good. Its forks stay.";
    const question = `Delete "${titleOf(picked)}"?`;
    if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, "Delete"))) {
      return;
    }
    await this.server.request("context/delete", { sessionId: picked.sessionId });
    await this.active.refresh();
  }

  async openTranscript(): Promise<void> {
    const title = "Open a request body, a list of messages or an agent's log";
    const [file] = (await vscode.window.showOpenDialog({ title })) ?? [];
    if (file) await this.import(file.fsPath, false);
  }

  async follow(): Promise<void> {
    const found = await Promise.all(
      (vscode.workspace.workspaceFolders ?? []).map(({ uri }) =>
        this.server.request("context/agentSessions", { root: uri.fsPath }),
      ),
    );
    const items = found
      .flatMap(({ sessions }) => sessions)
      .map(({ path, source, title, updatedAt }) => ({
        path,
        label: iconless(title || path),
        description: `${source} · ${new Date(updatedAt).toLocaleString()}`,
      }));
    const placeHolder = items.length
      ? "Follow an agent's session"
      : "No agent has a session in this workspace";
    const other = { path: undefined, label: "$(folder-opened) Choose a log file…" };
    const picked = await vscode.window.showQuickPick([...items, other], { placeHolder });
    if (!picked) return;
    const path = picked.path ?? (await vscode.window.showOpenDialog())?.[0]?.fsPath;
    if (!path) return;
    const { sessions } = await this.server.request("context/list", {});
    const followed = sessions.find(({ follows }) => follows === path);
    await (followed ? this.reveal(followed.sessionId) : this.import(path, true));
  }

  async continueInChat(sessionId = this.active.id): Promise<void> {
    const query = `@context /continue ${sessionId}`;
    await vscode.commands.executeCommand("workbench.action.chat.newChat");
    await vscode.commands.executeCommand("workbench.action.chat.open", { query });
  }

  private async import(path: string, follow: boolean): Promise<void> {
    const { sessionId } = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: "Reading the conversation" },
      () => this.server.request("context/import", { path, follow }),
    );
    await this.reveal(sessionId);
  }

  private async reveal(sessionId: string): Promise<void> {
    await this.active.show(sessionId);
    await vscode.commands.executeCommand("contextLsp.showUsage");
  }

  private async pick(placeHolder: string): Promise<SessionInfo | undefined> {
    const { sessions } = await this.server.request("context/list", {});
    if (!sessions.length) throw new Error("There are no sessions yet.");
    const items = sessions.map((session) => ({
      session,
      label: iconless(titleOf(session)),
      description: session.sessionId === this.active.shown?.sessionId ? "shown now" : undefined,
      detail: iconless(
        [session.model, usage(session), new Date(session.updatedAt).toLocaleString()].join(" · "),
      ),
    }));
    return (await vscode.window.showQuickPick(items, { placeHolder }))?.session;
  }
}

const titleOf = (session: SessionInfo): string => session.title || session.sessionId;
