import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { test } from "./workbench";

const HTML = '<img src=x onerror="document.body.remove()"><b>bold</b><script>alert(1)</script>';

test("compact, cancel, read a checkpoint, undo and preview from the palette", async ({ code }) => {
  await code.open();
  await code.startChat();
  await code.say(HTML);
  for (let each = 1; each <= 6; each++) await code.say(`Review query ${each}`);
  await code.run("Context: Show Usage");
  const first = code.view.locator(".message").first();
  await expect(first).toContainText(HTML);
  await expect(code.view.locator("main :is(img, b, script)")).toHaveCount(0);
  const full = await code.percent();

  code.write("hold", "");
  await code.run("Context: Compact");
  await expect(code.gauge.locator(".codicon-modifier-spin")).toBeVisible();
  await code.toast("Compacting context").getByRole("button", { name: "Cancel" }).click();
  await expect(code.gauge.locator(".codicon-modifier-spin")).toBeHidden();
  rmSync(join(code.scratch, "hold"));
  const [{ sessionId }] = code.cli("sessions").sessions;
  expect(code.cli("checkpoints", sessionId).checkpoints).toEqual([]);

  await code.run("Context: Compact");
  const told = code.toast(/Context compacted from [\d,]+ to [\d,]+ tokens/);
  await expect(told).toBeVisible();
  expect(await code.percent()).toBeLessThan(full);
  await told.getByRole("button", { name: "Undo" }).click();
  await expect(code.gauge).toContainText(`${full}%`);
  await code.run("Context: Show Checkpoints");
  await code.pick("1. Porting the invoice exporter");
  await expect(code.editor).toContainText("Checkpoint 1: Porting the invoice exporter");

  await code.run("Context: Preview Compaction");
  await expect(code.toast("This would compact")).toBeVisible();
  await code.editor.click();
  await code.page.keyboard.press("Control+End");
  await code.page.keyboard.insertText("\nThe deadline is Friday.");
  await code.run("Context: Apply Previewed Compaction");
  await expect(code.view.locator(".marker")).toBeVisible();
  await expect(code.page.getByRole("tab", { name: "Compaction Preview" })).toBeHidden();
  await code.say("When is it due?");
  expect(code.lastSent()[0]).toContain("The deadline is Friday.");
  await code.run("Context: Undo Compaction");
  await expect(code.view.locator(".marker")).toBeHidden();

  await first.getByLabel("Pin message").press("Enter");
  await expect(first.getByLabel("Unpin message")).toBeVisible();
  await code.view.getByLabel("Fork from message 2").press("Enter");
  await expect(code.view.locator(".message")).toHaveCount(2);
  await code.run("Context: Switch Session");
  await code.page.keyboard.press("ArrowDown");
  await code.pick(/[\d],\d+ \/ 8,000/);
  await expect(code.view.locator(".message")).toHaveCount(16);
  await code.run("Context: Delete Session");
  await code.pick("shown now");
  await code.page.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await expect(code.view.getByText("Chat with @context")).toBeVisible();
  expect(code.cli("sessions").sessions).toHaveLength(1);
});

test("another extension gets the server and the gauge, and a long timeline comes in pages", async ({
  code,
}) => {
  await code.open();
  await code.run("Test: Use the API");
  await code.gauge.click();
  await expect(code.view.getByRole("heading", { name: "gpt-4.1" })).toBeVisible();
  await expect(code.view.locator(".message")).toHaveCount(50);
  await code.view.getByText("Show earlier messages").click();
  await expect(code.view.locator(".message")).toHaveCount(100);
  await code.view.getByText("Messages", { exact: true }).click();
  await expect(code.view.locator(".item").first()).toContainText("Assistant: The query reads");
  await code.gauge.hover();
  await code.page.locator(".monaco-hover").getByRole("link", { name: "Compact" }).click();
  await expect(code.toast("The panel saw: Porting the invoice exporter")).toBeVisible();
  await code.run("Context: Read Whole Conversation");
  await expect(code.editor).toContainText("1 · user · compacted");
});
