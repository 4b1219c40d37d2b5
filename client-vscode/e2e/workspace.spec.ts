import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect } from "@playwright/test";
import { exchange } from "./logs";
import { test } from "./workbench";

const MCP_SERVER = `
from pathlib import Path
from mcp.server import MCPServer
Path("started").touch()
server = MCPServer("rates")
@server.tool()
def exchange_rate(currency: str) -> float:
    """Today's rate for a currency."""
    return 1.0
server.run()
`;

test("AGENTS.md shows its price as it is typed, and a transcript opens", async ({ code }) => {
  code.write("invoices/AGENTS.md", "# Style\n\nUse tabs.\n\n# Tests\n\nRun them all.\n");
  await code.open({ "contextLsp.keepTurns": 1 });
  await code.page.getByRole("treeitem", { name: "AGENTS.md" }).dblclick();
  const lens = code.page.locator(".codelens-decoration", { hasText: "Whole file" });
  await expect(lens).toContainText(/Whole file: 1\d tokens/);
  await code.page.keyboard.press("Control+End");
  await code.page.keyboard.insertText("Never skip one. ".repeat(30));
  await expect(lens).toContainText(/Whole file: 1\d\d tokens/);

  await code.openTranscript(resolve("../examples/conversation.json"));
  await code.view.getByRole("button", { name: "Compact" }).click();
  await expect(code.toast("Context compacted")).toBeVisible();
});

test("lenses count imports by the ring's model, and price a server after consent", async ({
  code,
}) => {
  code.write("invoices/CLAUDE.md", "See @rules.md\n");
  code.write("invoices/rules.md", "Never skip a test. ".repeat(600));
  code.write("invoices/.claude/rules/sql/naming.md", "Name tables in the singular.\n");
  code.write("invoices/.cursorrules", "Never skip a test. ".repeat(60));
  code.write("invoices/rates.py", MCP_SERVER);
  const rates = { command: resolve("../.venv/bin/python"), args: ["rates.py"] };
  code.write("invoices/.vscode/mcp.json", JSON.stringify({ servers: { rates } }, null, 2));
  code.log("one", exchange("Tidy the exporter", 20_000, "claude-opus-4-5"));
  code.log("two", exchange("Add a rollback", 20_000));
  await code.open();
  const lenses = code.page.locator(".codelens-decoration");
  await code.openFile("CLAUDE.md");
  await expect(lenses.first()).toContainText(/\d,\d{3} tokens.*claude-haiku-4-5/);
  await code.run("Context: Switch Session");
  await code.pick("Tidy the exporter");
  await expect(lenses.first()).toContainText("claude-opus-4-5");
  await code.openFile("naming.md");
  await expect(lenses.first()).toContainText(/Whole file: \d+ tokens/);

  await code.openFile(".cursorrules");
  await expect(lenses.first()).toContainText(/Whole file: \d{3} tokens/);

  await code.openFile("mcp.json");
  await lenses.getByText("Price its tools").click();
  await code.answer("rates.py", "Cancel");
  expect(existsSync(join(code.folder, "started"))).toBe(false);
  await lenses.getByText("Price its tools").click();
  await code.answer('Start the MCP server "rates"', "Start");
  await expect(lenses.getByText(/\d+ tokens.*1 tool/)).toBeVisible();
  expect(existsSync(join(code.folder, "started"))).toBe(true);
});
