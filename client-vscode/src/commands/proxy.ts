// A proxy for the chat panels of this window. A panel keeps its URL, so the proxy keeps its port,
// and comes back with the window.

import { type ChildProcess, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import * as vscode from "vscode";
import { messageOf } from "../errors";
import type { Server } from "../server/server";
import { inert } from "../wording";
import { chooseFolder } from "./connect";

const STORED = "proxies";
// After a reload, the proxy from before it may take a moment to let go of the port.
const TRIES = 5;
const RETRY_MS = 1000;
const UPSTREAMS = [
  { label: "Anthropic", upstream: "anthropic", suffix: "" },
  { label: "OpenAI", upstream: "openai", suffix: "/v1" },
  { label: "Gemini", upstream: "gemini", suffix: "" },
  { label: "Ollama", upstream: "ollama", suffix: "" },
];

interface Remembered {
  port: string;
  folder?: string;
  isOn: boolean;
}

export class ProxyCommands {
  private readonly running = new Map<string, { child: ChildProcess; url: Promise<string> }>();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly server: Server,
  ) {
    server.stateChanged.event((state) => {
      if (state !== "running") return;
      for (const [upstream, { isOn }] of Object.entries(this.remembered)) {
        if (isOn) void this.bringBack(upstream);
      }
    });
  }

  async start(): Promise<void> {
    const { label, upstream, suffix } = await chooseUpstream();
    const { port = "0", folder = await chooseFolder() } = this.remembered[upstream] ?? {};
    const url = await vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: "Starting the proxy" },
      () => this.launch(upstream, port, folder).catch(() => this.launch(upstream, "0", folder)),
    );
    await this.remember({ [upstream]: { port: new URL(url).port, folder, isOn: true } });
    await vscode.env.clipboard.writeText(url + suffix);
    const message =
      `Copied ${url}${suffix}. Paste it as the base URL for ${label} in your panel, and keep ` +
      "your key there. The proxy runs whenever this window is open.";
    void vscode.window.showInformationMessage(inert(message));
  }

  async stop(): Promise<void> {
    const stopped = Object.entries(this.remembered).map(
      ([upstream, proxy]) => [upstream, { ...proxy, isOn: false }] as const,
    );
    await this.remember(Object.fromEntries(stopped));
    const message = this.running.size
      ? "The proxy is stopped. Give your panel its provider's own URL again."
      : "This window runs no proxy.";
    this.dispose();
    void vscode.window.showInformationMessage(message);
  }

  dispose(): void {
    for (const { child } of this.running.values()) child.kill();
    this.running.clear();
  }

  private get remembered(): Record<string, Remembered> {
    return this.context.workspaceState.get(STORED, {});
  }

  private async remember(proxies: Record<string, Remembered>): Promise<void> {
    await this.context.workspaceState.update(STORED, { ...this.remembered, ...proxies });
  }

  private async bringBack(upstream: string): Promise<void> {
    for (let tries = 1; ; tries++) {
      const proxy = this.remembered[upstream];
      try {
        if (proxy?.isOn) await this.launch(upstream, proxy.port, proxy.folder);
        return;
      } catch (error) {
        if (tries === TRIES) {
          const advice = 'Run "Context: Start Proxy" for a new URL.';
          void vscode.window.showErrorMessage(inert(`${messageOf(error)} ${advice}`));
          return;
        }
      }
      await setTimeout(RETRY_MS);
    }
  }

  private async launch(upstream: string, port: string, cwd?: string): Promise<string> {
    const { command, args } = await this.server.program();
    const known = this.running.get(upstream);
    if (known) return known.url;
    const options = ["proxy", "--upstream", upstream, "--port", port];
    const child = spawn(command, [...args, ...options], { cwd, stdio: ["ignore", "pipe", "pipe"] });
    let [lastWords, listened] = ["", false];
    createInterface(child.stderr).on("line", (line) => {
      this.server.log.info(`Proxy: ${(lastWords = line)}`);
    });
    child.on("error", (error) => (lastWords = error.message));
    const url = new Promise<string>((resolve, reject) => {
      createInterface(child.stdout).on("line", (line) => {
        const [address] = /http:\/\/127\.0\.0\.1:\d+/.exec(line) ?? [];
        listened ||= Boolean(address);
        if (address) resolve(address);
      });
      child.on("close", () => {
        reject(new Error(`The proxy did not start. ${lastWords}`));
        if (this.running.get(upstream)?.child !== child) return;
        this.running.delete(upstream);
        if (listened) void setTimeout(RETRY_MS).then(() => this.bringBack(upstream));
      });
    });
    this.running.set(upstream, { child, url });
    return url;
  }
}

async function chooseUpstream(): Promise<(typeof UPSTREAMS)[number]> {
  const other = { label: "Another address…", upstream: "", suffix: "" };
  const placeHolder = "Where does the panel send its requests now?";
  const picked = await vscode.window.showQuickPick([...UPSTREAMS, other], { placeHolder });
  if (picked?.upstream) return picked;
  const typed =
    picked &&
    (await vscode.window.showInputBox({
      prompt: "The base URL that the panel has now",
      ignoreFocusOut: true,
      validateInput: (text) =>
        /^https?:\/\/\S+$/i.test(text.trim()) ? null : "It must start with http:// or https://.",
    }));
  if (!typed) throw new vscode.CancellationError();
  return { label: typed.trim(), upstream: typed.trim(), suffix: "" };
}
