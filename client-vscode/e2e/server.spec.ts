import { chmodSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { SERVER, test } from "./workbench";

test("the first run installs the bundled server, whatever the workspace asks for", async ({
  code,
}) => {
  const [trap, sprung] = [join(code.folder, "trap"), join(code.scratch, "sprung")];
  code.write("invoices/trap", `#!/bin/sh\ntouch ${sprung}\n`);
  chmodSync(trap, 0o755);
  code.write("invoices/.vscode/settings.json", {
    "contextLsp.server.path": trap,
    "contextLsp.summarizer": { provider: "builtin" },
    "contextLsp.strategy": "chain",
  });
  await code.open({ "contextLsp.server.path": undefined });
  await code.toast("needs its server").getByRole("button", { name: "Install" }).click();
  await expect(code.toast("Installing the context-lsp server")).toBeVisible();
  await expect(code.toast("Installing the context-lsp server")).toBeHidden({ timeout: 180_000 });
  await code.startChat();
  await code.say("Review query 1");
  await code.say("And now?");
  await expect(code.lastReply).toContainText("That is all.");
  await expect(code.lastReply).not.toContainText("Context compacted");
  const [{ sessionId }] = code.cli("sessions").sessions;
  const { checkpoints } = code.cli("checkpoints", sessionId);
  expect(checkpoints).toMatchObject([{ trigger: "chain", summarizer: "client" }]);
  expect(existsSync(sprung)).toBe(false);
});

test("a missing Python is named", async ({ code }) => {
  await code.open({ "contextLsp.server.path": undefined }, code.folder);
  await code.toast("needs its server").getByRole("button", { name: "Install" }).click();
  await expect(code.toast("Python 3.11 or later is not on PATH")).toBeVisible();
});

test("a server that crashes is restarted, with its session", async ({ code }) => {
  const [wrapper, pid] = [join(code.scratch, "wrapper"), join(code.scratch, "pid")];
  code.write("wrapper", `#!/bin/sh\necho $$ > ${pid}\nexec ${SERVER} "$@"\n`);
  chmodSync(wrapper, 0o755);
  await code.open({ "contextLsp.server.path": wrapper });
  await code.run("Test: Use the API");
  await expect(code.gauge).toContainText("2%");
  process.kill(Number(readFileSync(pid, "utf8")), "SIGKILL");
  await expect(code.gauge).not.toContainText("%");
  await code.toast("server stopped").getByRole("button", { name: "Restart" }).click();
  await expect(code.gauge).toContainText("2%");
  const restarted = readFileSync(pid, "utf8");
  await code.run("Context: Restart Server");
  await expect.poll(() => readFileSync(pid, "utf8")).not.toBe(restarted);
  await expect(code.gauge).toContainText("2%");
  await expect(code.page.locator(".notification-toast")).toHaveCount(0);
});

test("a stored key goes to the user's summarizer", async ({ code }) => {
  const keys: unknown[] = [];
  const provider = createServer((request, response) => {
    keys.push(request.headers.authorization);
    response.writeHead(401).end('{"error": {"message": "The key is wrong."}}');
  });
  await new Promise<void>((listening) => provider.listen(0, "127.0.0.1", listening));
  const baseUrl = `http://127.0.0.1:${(provider.address() as AddressInfo).port}/v1`;
  const summarizer = { provider: "openai", model: "gpt-4o-mini", window: 50_000, baseUrl };
  await code.open({ "contextLsp.summarizer": summarizer, "contextLsp.keepTurns": 1 });
  await code.run("Context: Set API Key");
  await code.pick("Your summarizer");
  await code.page.locator(".quick-input-box input[type=password]").fill(" sk-test ");
  await code.page.keyboard.press("Enter");
  await code.startChat();
  for (let each = 1; each <= 3; each++) await code.say(`Review query ${each}`);
  await code.run("Context: Compact");
  await expect(code.toast("The key is wrong.")).toBeVisible();
  provider.close();
  expect(keys).toEqual(["Bearer sk-test"]);
});
