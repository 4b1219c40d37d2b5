// What a user does in the editor, and what they see there.

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test as base, expect, type Page } from "@playwright/test";
import { installExtensions, start, write } from "./codeServer";

export const SERVER = resolve("../.venv/bin/context-lsp");

interface Sent {
  model: string;
  tools?: string[];
  messages: { role: number; parts: { text?: string; call?: string; result?: string }[] }[];
}

class Workbench {
  private stopServer?: () => Promise<void>;

  constructor(
    readonly page: Page,
    readonly scratch: string,
    private readonly extensions: string,
  ) {
    mkdirSync(this.folder);
  }

  get folder() {
    return join(this.scratch, "invoices");
  }

  get gauge() {
    return this.page.locator('[id="context-lsp.context-lsp.gauge"]');
  }

  get view() {
    return this.page.frameLocator("iframe.webview.ready").frameLocator("#active-frame");
  }

  get lastReply() {
    return this.page.locator(".interactive-response.chat-most-recent-response");
  }

  get editor() {
    return this.page.locator(".editor-instance .view-lines");
  }

  async open(settings: object = {}, path?: string) {
    const usual = { "contextLsp.server.path": SERVER, "contextLsp.chat.tools": "mcp" };
    const { url, stop } = await start(
      this.scratch,
      this.extensions,
      { ...usual, ...settings },
      path,
    );
    this.stopServer = stop;
    await this.page.goto(`${url}?folder=${this.folder}`);
    await expect(this.gauge).toBeVisible({ timeout: 90_000 });
  }

  async close() {
    await this.stopServer?.();
  }

  write(name: string, content: string | object) {
    write(join(this.scratch, name), content);
  }

  async run(command: string) {
    await this.page.locator(".part.statusbar").focus();
    await this.page.keyboard.press("F1");
    await this.page.locator(".quick-input-box input").fill(`>${command}`);
    await this.pick(command);
  }

  /** In a browser, a reload loses what VS Code has not yet saved of a chat. */
  async reload(lastId: number) {
    const storage = join(this.scratch, "data/User/workspaceStorage");
    const saved = () =>
      readdirSync(storage, { recursive: true, encoding: "utf8" })
        .filter((name) => /chatSessions.*\.jsonl?$/.test(name))
        .some((name) => readFileSync(join(storage, name), "utf8").includes(`"lastId":${lastId},`));
    // It saves once a minute, and when its window loses the focus.
    await this.page.evaluate(() => {
      document.hasFocus = () => false;
      window.dispatchEvent(new Event("blur"));
    });
    await expect.poll(saved, { timeout: 90_000 }).toBe(true);
    await this.page.reload();
  }

  async pick(label: string | RegExp) {
    await this.page
      .locator(".quick-input-list .monaco-list-row", { hasText: label })
      .first()
      .click();
  }

  toast(text: string | RegExp) {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  async startChat() {
    await this.run("Context: Start a Chat");
    await expect(this.page.locator(".interactive-input-part")).toContainText("Scripted");
  }

  async attach(file: string) {
    await this.page.getByRole("button", { name: "Add Context" }).click();
    await this.page.locator(".quick-input-box input").fill(file);
    await this.pick(file);
  }

  async send(text: string) {
    const input = this.page.locator(".interactive-input-part .monaco-editor").last();
    await input.click();
    await this.page.keyboard.press("Control+A");
    await this.page.keyboard.insertText(`@context ${text} `);
    await this.page.keyboard.press("Enter");
  }

  /** Sends, and waits for the whole reply. */
  async say(text: string) {
    const before = await this.replyId();
    await this.send(text);
    await expect.poll(() => this.replyId()).not.toBe(before);
    await this.replied();
  }

  async replied() {
    await expect(this.lastReply).not.toHaveClass(/chat-response-loading/);
  }

  async percent() {
    return parseInt(await this.gauge.innerText());
  }

  /** What the model was sent: chat requests, and with `summaries` the others. */
  sent(summaries = false): Sent[] {
    const lines = readFileSync(join(this.scratch, "requests.jsonl"), "utf8").trim().split("\n");
    return lines.map((line) => JSON.parse(line)).filter(({ tools }) => !tools === summaries);
  }

  /** The texts of the newest request, after the system prompt. */
  lastSent() {
    const { messages } = this.sent().at(-1)!;
    return messages
      .slice(1)
      .flatMap(({ parts }) => parts.flatMap(({ text }) => text?.trim() ?? []));
  }

  cli(...args: string[]) {
    const env = { ...process.env, CONTEXT_LSP_HOME: join(this.scratch, "home") };
    return JSON.parse(execFileSync(SERVER, [...args, "--json"], { env, encoding: "utf8" }));
  }

  private async replyId() {
    return this.lastReply.evaluateAll((replies) =>
      replies.map((reply) => reply.closest(".monaco-list-row")?.getAttribute("data-index")).join(),
    );
  }
}

async function inScratch(use: (folder: string) => Promise<void>) {
  const folder = mkdtempSync(join(tmpdir(), "context-lsp-e2e-"));
  await use(folder);
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}

export const test = base.extend<{ code: Workbench }, { extensions: string }>({
  extensions: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from it.
    ({}, use) => inScratch(async (folder) => use(await installExtensions(folder))),
    { scope: "worker" },
  ],
  code: async ({ page, extensions }, use) =>
    inScratch(async (folder) => {
      const code = new Workbench(page, folder, extensions);
      await use(code);
      await code.close();
    }),
});
