import { EventEmitter, type ExtensionContext, window } from "vscode";
import { messageOf, reasonOf } from "./errors";
import type { Breakdown } from "./protocol";
import type { Server } from "./server/server";

const STORED = "activeSession";

export interface Shown {
  sessionId: string;
  readOnly: boolean;
  breakdown: Breakdown;
}

/** The session that the gauge, the view and the commands are about. It outlasts a reload. */
export class ActiveSession {
  readonly changed = new EventEmitter<void>();
  shown?: Shown;
  private wanted?: string;

  constructor(
    private readonly context: ExtensionContext,
    private readonly server: Server,
  ) {
    this.wanted = context.workspaceState.get(STORED);
    server.changed.event(({ sessionId, breakdown }) => {
      if (sessionId === this.shown?.sessionId) this.set({ ...this.shown, breakdown });
    });
    server.stateChanged.event(() => void this.refresh());
    // The command line or another window may have changed it.
    context.subscriptions.push(
      window.onDidChangeWindowState(({ focused }) => {
        if (focused) void this.refresh();
      }),
    );
  }

  /** For a command that cannot do without one. */
  get id(): string {
    if (this.shown) return this.shown.sessionId;
    throw new Error("There is no session yet. Chat with @context, or follow an agent's session.");
  }

  async show(sessionId: string): Promise<void> {
    const before = this.wanted;
    this.wanted = sessionId;
    try {
      const { readOnly, breakdown } = await this.server.request("context/get", { sessionId });
      if (this.wanted === sessionId) this.set({ sessionId, readOnly, breakdown });
    } catch (error) {
      if (this.wanted === sessionId) this.wanted = before;
      throw error;
    }
    await this.context.workspaceState.update(STORED, this.wanted);
  }

  async refresh(): Promise<void> {
    if (this.server.state !== "running" || !this.wanted) {
      this.set(undefined);
      return;
    }
    try {
      await this.show(this.wanted);
    } catch (error) {
      if (reasonOf(error) !== "unknownSession") this.server.log.error(messageOf(error));
      this.set(undefined);
    }
  }

  private set(shown: Shown | undefined): void {
    this.shown = shown;
    this.changed.fire();
  }
}
