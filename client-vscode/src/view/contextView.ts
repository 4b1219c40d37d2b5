// The extension's side of the Context view: it fetches what is drawn, and acts on clicks.

import * as vscode from "vscode";
import type { ActiveSession, Shown } from "../activeSession";
import { messageOf } from "../errors";
import { merged } from "../merged";
import type { Checkpoint } from "../protocol";
import type { Server } from "../server/server";
import { saving } from "../wording";
import { type Action, BUTTONS, type Marker, type SessionState, type ViewState } from "./messages";

const PAGE_ROWS = 50;
const ROW_CHARACTERS = 2000;
const ITEMS_PER_CATEGORY = 8;

export class ContextView implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private pages = { sessionId: "", count: 1 };
  private readonly redraw = merged(() =>
    this.draw().catch((error: unknown) => {
      this.server.log.error(messageOf(error));
    }),
  );

  constructor(
    private readonly root: vscode.Uri,
    private readonly server: Server,
    private readonly active: ActiveSession,
  ) {
    active.changed.event(this.redraw);
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const { webview } = view;
    const assets = vscode.Uri.joinPath(this.root, "dist", "webview");
    const at = (name: string): string =>
      webview.asWebviewUri(vscode.Uri.joinPath(assets, name)).toString();
    const own = webview.cspSource;
    const policy = `default-src 'none'; script-src ${own}; style-src ${own}; font-src ${own}`;
    webview.options = { enableScripts: true, localResourceRoots: [assets] };
    webview.html = `<!doctype html><html lang="en"><head><meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${policy}"><title>Context</title>
      <link rel="stylesheet" href="${at("main.css")}"></head>
      <body><main></main><script src="${at("main.js")}"></script></body></html>`;
    webview.onDidReceiveMessage((action: Action) => this.act(action));
    view.onDidChangeVisibility(this.redraw);
    view.onDidDispose(() => (this.view = undefined));
    this.view = view;
  }

  private async act(action: Action): Promise<unknown> {
    const run = (command: string, ...args: unknown[]): Thenable<unknown> =>
      vscode.commands.executeCommand(`contextLsp.${command}`, ...args);
    switch (action.kind) {
      case "ready":
        return this.redraw();
      case "earlier":
        this.pages.count++;
        return this.redraw();
      case "run":
        return BUTTONS.includes(action.command) && run(action.command);
      case "pin":
      case "unpin":
        return run("pin", action.sessionId, action.id, action.kind === "pin");
      case "fork":
        return run("forkSession", action.sessionId, action.id);
      case "open":
        return run("readConversation", action.sessionId, action.id);
      case "checkpoint":
        return run("openCheckpoint", action.sessionId, action.id);
    }
  }

  private async draw(): Promise<void> {
    if (!this.view?.visible) return;
    const [view, { shown }] = [this.view, this.active];
    const session = shown && (await this.load(shown));
    await view.webview.postMessage({ server: this.server.state, session } satisfies ViewState);
  }

  private async load({ sessionId, readOnly }: Shown): Promise<SessionState> {
    if (this.pages.sessionId !== sessionId) this.pages = { sessionId, count: 1 };
    const newest = { beforeId: Number.MAX_SAFE_INTEGER, limit: this.pages.count * PAGE_ROWS };
    const [breakdown, timeline, { checkpoints }] = await Promise.all([
      this.server.request("context/breakdown", { sessionId, detail: true }),
      this.server.request("context/timeline", { sessionId, ...newest }),
      this.server.request("context/checkpoints", { sessionId }),
    ]);
    const seen: Record<string, number | undefined> = {};
    const items = breakdown.items?.filter(
      ({ category }) => (seen[category] = (seen[category] ?? 0) + 1) <= ITEMS_PER_CATEGORY,
    );
    const rows = timeline.entries.map(({ id, role, text, tokens, pinned, state }) => {
      const clipped = text.length > ROW_CHARACTERS ? `${text.slice(0, ROW_CHARACTERS)}…` : text;
      return { id, role, text: clipped.toWellFormed(), tokens, pinned, state };
    });
    const standing = checkpoints.filter(({ undone, trigger }) => !undone && trigger !== "chain");
    return {
      sessionId,
      readOnly,
      breakdown: { ...breakdown, items },
      rows,
      markers: standing.map(markerOf).reverse(),
      hasEarlier: timeline.nextBeforeId !== undefined,
    };
  }
}

function markerOf(checkpoint: Checkpoint): Marker {
  const { edits, number = 0, title } = checkpoint;
  const last = edits.findLast(({ kind }) => kind === "summary") ?? edits.at(-1);
  return { number, title, saving: saving(checkpoint), afterId: last?.lastId ?? 0 };
}
