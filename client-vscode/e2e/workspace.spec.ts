import { appendFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect } from "@playwright/test";
import { test } from "./workbench";

function exchange(number: number, question: string, tokens: number) {
  const reply = {
    id: `reply${number}`,
    model: "claude-haiku-4-5",
    content: [{ type: "text", text: "Done." }],
    usage: { input_tokens: tokens },
  };
  const records = [
    {
      type: "user",
      uuid: `u${number}`,
      parentUuid: null,
      message: { role: "user", content: question },
    },
    { type: "assistant", uuid: `a${number}`, parentUuid: null, message: reply },
  ];
  return records.map((record) => JSON.stringify(record) + "\n").join("");
}

test("a followed log moves the ring, and goes on in a chat", async ({ code }) => {
  const log = `claude/projects/${code.folder.replace(/[^A-Za-z0-9]/g, "-")}/one.jsonl`;
  code.write(log, exchange(1, "Tidy the exporter", 20_000));
  await code.open();
  await code.run("Context: Follow Agent Session");
  await code.pick("Tidy the exporter");
  await expect(code.gauge).toContainText("10%");
  await expect(code.view.getByRole("note")).toContainText("not in the log");

  for (const percent of [30, 50, 70]) {
    const started = Date.now();
    appendFileSync(join(code.scratch, log), exchange(percent, "Go on", 2000 * percent));
    await code.page.waitForFunction(([gauge, text]) => gauge.textContent?.includes(text), [
      (await code.gauge.elementHandle())!,
      `${percent}%`,
    ] as const);
    console.log(`The ring moved after ${Date.now() - started} ms.`);
  }
  await code.run("Context: Follow Agent Session");
  await code.pick("Tidy the exporter");

  await code.view.getByRole("button", { name: "Continue in Chat" }).click();
  await expect(code.lastReply).toContainText("This chat now goes on from Tidy the exporter");
  await code.say("What is left?");
  expect(code.lastSent()).toHaveLength(9);
  expect(code.lastSent()[0]).toBe("Tidy the exporter");
  expect(code.cli("sessions").sessions).toHaveLength(2);
});

test("AGENTS.md shows its price as it is typed, and a transcript opens", async ({ code }) => {
  code.write("invoices/AGENTS.md", "# Style\n\nUse tabs.\n\n# Tests\n\nRun them all.\n");
  await code.open({ "contextLsp.keepTurns": 1 });
  await code.page.getByRole("treeitem", { name: "AGENTS.md" }).dblclick();
  const lens = code.page.locator(".codelens-decoration", { hasText: "Whole file" });
  await expect(lens).toContainText(/Whole file: 1\d tokens/);
  await code.page.keyboard.press("Control+End");
  await code.page.keyboard.insertText("Never skip one. ".repeat(30));
  await expect(lens).toContainText(/Whole file: 1\d\d tokens/);

  await code.run("Context: Open Transcript");
  await code.page.locator(".quick-input-box input").fill(resolve("../examples/conversation.json"));
  await code.pick("conversation.json");
  await code.view.getByRole("button", { name: "Compact" }).click();
  await expect(code.toast("Context compacted")).toBeVisible();
});
