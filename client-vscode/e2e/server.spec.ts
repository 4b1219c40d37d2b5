import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { SERVER, test } from "./workbench";

test("a killed server comes back by itself, until it has stopped too often", async ({ code }) => {
  const [wrapper, pid] = [join(code.scratch, "wrapper"), join(code.scratch, "pid")];
  code.write("wrapper", `#!/bin/sh\necho $$ > ${pid}\nexec ${SERVER} "$@"\n`);
  chmodSync(wrapper, 0o755);
  await code.open({ "contextLsp.server.path": wrapper });
  await code.run("Test: Use the API");
  const running = () => readFileSync(pid, "utf8");
  await expect(code.gauge).toContainText("2%");
  // The page may show the old server's figure for a while yet, so the ring's returns are counted.
  const returns = await code.gauge.evaluateHandle((gauge) => {
    const seen = { count: 0, isUp: true };
    new MutationObserver(() => {
      const isUp = Boolean(gauge.ariaLabel?.includes("2%"));
      seen.count += Number(isUp && !seen.isUp);
      seen.isUp = isUp;
    }).observe(gauge, { attributeFilter: ["aria-label"] });
    return seen;
  });
  const comesBack = async (end: () => unknown) => {
    const [before, { count }] = [running(), await returns.jsonValue()];
    await end();
    await expect.poll(() => returns.jsonValue()).toEqual({ count: count + 1, isUp: true });
    expect(running()).not.toBe(before);
  };
  const kill = () => process.kill(Number(running()), "SIGKILL");
  await comesBack(() => code.run("Context: Restart Server"));
  for (let each = 0; each < 3; each++) await comesBack(kill);
  await expect(code.page.locator(".notification-toast")).toHaveCount(0);

  kill();
  await expect(code.toast("keeps stopping")).toBeVisible();
  await expect(code.gauge).toContainText("Context: stopped");
  await code.gauge.click();
  await expect(code.gauge).toContainText("2%");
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
