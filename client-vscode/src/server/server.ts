// The server's process: starting it, talking to it, and saying what to do when it is not there.

import { randomUUID } from "node:crypto";
import { mkdir } from "node:fs/promises";
import * as vscode from "vscode";
import { WorkDoneProgress } from "vscode-languageclient/node";
import type { Method, Summarizer } from "../api";
import { AnnouncedError, messageOf } from "../errors";
import { merged } from "../merged";
import type { CompactParams, CompactResult, DidChange, DidCompact } from "../protocol";
import type { Requests, SecretParams } from "../protocol";
import { inert } from "../wording";
import { Client } from "./client";
import { keyFor } from "./keys";
import { locate } from "./locate";
import { SECTION } from "./settings";

export type ServerState = "starting" | "running" | "missing" | "stopped";

export class Server {
  readonly log = vscode.window.createOutputChannel("context-lsp", { log: true });
  readonly changed = new vscode.EventEmitter<DidChange>();
  readonly compacted = new vscode.EventEmitter<DidCompact>();
  readonly stateChanged = new vscode.EventEmitter<ServerState>();
  readonly restart = merged(() => (this.starting = this.start()));
  state: ServerState = "starting";
  private client?: Client;
  private starting?: Promise<void>;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly summarize: Summarizer,
  ) {
    context.subscriptions.push(
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration(`${SECTION}.server`)) void this.restart();
        else if (change.affectsConfiguration(SECTION) && this.state === "running") {
          void this.client?.sendNotification("workspace/didChangeConfiguration", { settings: {} });
        }
      }),
    );
  }

  async request<M extends Method>(
    method: M,
    params: Requests[M]["params"],
    token?: vscode.CancellationToken,
  ): Promise<Requests[M]["result"]> {
    const client = await this.running();
    // A token of `undefined` would be sent as a second param.
    return token ? client.sendRequest(method, params, token) : client.sendRequest(method, params);
  }

  async compact(
    params: CompactParams,
    report: (step: string) => void,
    token: vscode.CancellationToken,
  ): Promise<CompactResult> {
    const workDoneToken = randomUUID();
    const client = await this.running();
    const listening = client.onProgress(WorkDoneProgress.type, workDoneToken, (progress) => {
      if (progress.kind === "report" && progress.message) report(progress.message);
    });
    try {
      return await this.request("context/compact", { ...params, workDoneToken }, token);
    } finally {
      listening.dispose();
    }
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error: unknown) => {
      this.log.warn(messageOf(error));
    });
  }

  private async running(): Promise<Client> {
    if (this.state === "starting") await this.starting;
    else if (this.state !== "running") await this.restart();
    if (this.client && this.state === "running") return this.client;
    throw new AnnouncedError(
      this.state === "missing"
        ? 'The context-lsp server is not installed. Run "Context: Install Server".'
        : 'The context-lsp server is not running. Run "Context: Restart Server".',
    );
  }

  private async start(): Promise<void> {
    this.become("starting");
    await this.stop();
    try {
      const program = await locate(this.context);
      if (!program) {
        this.become("missing");
        void offerInstall();
        return;
      }
      this.log.info(`Starting ${program.command}`);
      // Outside the workspace, whose files must not be taken for Python modules.
      const cwd = this.context.globalStorageUri.fsPath;
      await mkdir(cwd, { recursive: true });
      const client = new Client(program, cwd, this.log, () => {
        if (this.client !== client || this.state !== "running") return;
        void this.fail("The context-lsp server stopped. Your conversations are safe on disk.");
      });
      client.onNotification("context/didChange", this.changed.fire.bind(this.changed));
      client.onNotification("context/didCompact", this.compacted.fire.bind(this.compacted));
      client.onRequest("context/summarize", this.summarize);
      client.onRequest("context/secret", (params: SecretParams) =>
        keyFor(this.context.secrets, params),
      );
      this.client = client;
      await client.start();
      this.become("running");
    } catch (error) {
      // Once it is launched, the error says only that the connection closed.
      const cause = this.client ? "The log has its last words." : messageOf(error);
      void this.fail(`The context-lsp server did not start. ${cause}`);
    }
  }

  private become(state: ServerState): void {
    this.state = state;
    this.stateChanged.fire(state);
  }

  private async fail(message: string): Promise<void> {
    this.become("stopped");
    this.log.error(message);
    const choice = await vscode.window.showErrorMessage(inert(message), "Restart", "Show Log");
    if (choice === "Restart") await this.restart();
    if (choice === "Show Log") this.log.show();
  }
}

async function offerInstall(): Promise<void> {
  const message =
    "context-lsp needs its server. Install it in a private Python environment? " +
    "That takes Python 3.11 or later, and fetches libraries with pip.";
  if (await vscode.window.showInformationMessage(message, "Install")) {
    await vscode.commands.executeCommand("contextLsp.installServer");
  }
}
