// A compaction's summary in an editor, to be changed and then applied. Closing it discards it.

import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import * as vscode from "vscode";
import type { ActiveSession } from "../activeSession";
import type { Server } from "../server/server";
import { saving } from "../wording";
import type { CompactionCommands } from "./compaction";

// The manifest shows the Apply button on a file of this name.
const FILE_NAME = "Compaction Preview.md";

export class PreviewCommands {
  private open?: { sessionId: string; previewId: string; summary: string; uri: vscode.Uri };
  private readonly watching = vscode.window.tabGroups.onDidChangeTabs(({ closed }) => {
    if (closed.some((tab) => this.isPreview(tab)) && !this.tabs().length) void this.discard();
  });

  constructor(
    private readonly server: Server,
    private readonly active: ActiveSession,
    private readonly compaction: CompactionCommands,
  ) {}

  async preview(): Promise<void> {
    const sessionId = this.active.id;
    const made = await this.compaction.withProgress({ sessionId, preview: true });
    const { checkpoint, previewId } = made;
    if (!checkpoint || !previewId) return;
    await this.discard();
    const uri = vscode.Uri.file(join(await mkdtemp(join(tmpdir(), "context-lsp-")), FILE_NAME));
    await writeFile(uri.fsPath, checkpoint.summary);
    this.open = { sessionId, previewId, summary: checkpoint.summary, uri };
    await vscode.window.showTextDocument(uri, { preview: false });
    const advice = checkpoint.summary
      ? "Edit the summary, then apply it."
      : "It only masks large messages, and has no summary.";
    const message = `This would compact ${saving(checkpoint)}. ${advice}`;
    void vscode.window.showInformationMessage(message, "Apply", "Discard").then(async (choice) => {
      if (this.open?.previewId !== previewId) return;
      if (choice === "Apply") await vscode.commands.executeCommand("contextLsp.applyPreview");
      if (choice === "Discard") await this.discard();
    });
  }

  /** If it fails, the editor stays open, and the user's changes with it. */
  async apply(): Promise<void> {
    if (!this.open) throw new Error('No preview is open. Run "Context: Preview Compaction".');
    const { sessionId, previewId, summary, uri } = this.open;
    const edited = (await vscode.workspace.openTextDocument(uri)).getText();
    const params = { sessionId, previewId, summary: edited === summary ? undefined : edited };
    const { checkpoint } = await this.server.request("context/applyPreview", params);
    await this.discard();
    this.compaction.announce(sessionId, checkpoint);
  }

  dispose(): void {
    this.watching.dispose();
  }

  private async discard(): Promise<void> {
    if (!this.open) return;
    const [{ uri }, tabs] = [this.open, this.tabs()];
    this.open = undefined;
    // Saved first, so that closing asks nothing.
    if (tabs.some(({ isDirty }) => isDirty)) await vscode.workspace.save(uri);
    await vscode.window.tabGroups.close(tabs);
    await rm(dirname(uri.fsPath), { recursive: true, force: true });
  }

  private tabs(): vscode.Tab[] {
    return vscode.window.tabGroups.all.flatMap(({ tabs }) =>
      tabs.filter((tab) => this.isPreview(tab)),
    );
  }

  private isPreview({ input }: vscode.Tab): boolean {
    return input instanceof vscode.TabInputText && input.uri.fsPath === this.open?.uri.fsPath;
  }
}
