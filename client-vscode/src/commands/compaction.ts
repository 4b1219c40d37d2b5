import * as vscode from "vscode";
import type { ActiveSession } from "../activeSession";
import type { CompactParams, CompactResult, Checkpoint } from "../protocol";
import type { Server } from "../server/server";
import { count, iconless, inert, saving } from "../wording";

export const NOTHING_TO_COMPACT = "There is nothing to compact yet.";

export class CompactionCommands {
  constructor(
    private readonly server: Server,
    private readonly active: ActiveSession,
  ) {}

  async compact(): Promise<void> {
    const sessionId = this.active.id;
    const { checkpoint } = await this.withProgress({ sessionId });
    if (checkpoint) this.announce(sessionId, checkpoint);
  }

  async withProgress(params: CompactParams): Promise<CompactResult> {
    const location = vscode.ProgressLocation.Notification;
    const title = params.preview ? "Preparing a preview" : "Compacting context";
    const result = await vscode.window.withProgress(
      { location, title, cancellable: true },
      (progress, token) => {
        const report = (step: string): void => {
          progress.report({ message: inert(step) });
        };
        return this.server.compact(params, report, token);
      },
    );
    if (!result.checkpoint) void vscode.window.showInformationMessage(NOTHING_TO_COMPACT);
    return result;
  }

  announce(sessionId: string, checkpoint: Checkpoint): void {
    const message = `Context compacted ${saving(checkpoint)}.`;
    void vscode.window.showInformationMessage(message, "Undo", "Show Summary").then((choice) => {
      const command = choice === "Undo" ? "contextLsp.undo" : "contextLsp.openCheckpoint";
      if (choice) void vscode.commands.executeCommand(command, sessionId, checkpoint.number);
    });
  }

  /** `number` is the checkpoint that a notification offered to undo, perhaps long ago. */
  async undo(sessionId = this.active.id, number?: number): Promise<void> {
    if (number) {
      const { checkpoints } = await this.server.request("context/checkpoints", { sessionId });
      if (checkpoints.find(({ undone }) => !undone)?.number !== number) {
        throw new Error(`Checkpoint ${number} is no longer the newest, so nothing was undone.`);
      }
    }
    const { breakdown } = await this.server.request("context/undo", { sessionId });
    const message = `Compaction undone: ${count(breakdown.used)} tokens are in use.`;
    void vscode.window.showInformationMessage(message);
  }

  async showCheckpoints(): Promise<void> {
    const sessionId = this.active.id;
    const { checkpoints } = await this.server.request("context/checkpoints", { sessionId });
    if (!checkpoints.length) {
      void vscode.window.showInformationMessage("This session has not been compacted yet.");
      return;
    }
    const items = checkpoints.map((checkpoint) => ({
      number: checkpoint.number,
      label: iconless(`${checkpoint.number ?? ""}. ${checkpoint.title}`),
      description: checkpoint.undone ? "undone" : undefined,
      detail: `${new Date(checkpoint.createdAt).toLocaleString()} · ${saving(checkpoint)}`,
    }));
    const picked = await vscode.window.showQuickPick(items, { placeHolder: "Open a checkpoint" });
    if (picked) await this.openCheckpoint(sessionId, picked.number);
  }

  async openCheckpoint(sessionId: string, number?: number): Promise<void> {
    const { checkpoints } = await this.server.request("context/checkpoints", { sessionId, number });
    const path = checkpoints[0]?.path;
    if (path) await vscode.window.showTextDocument(vscode.Uri.file(path));
  }
}
