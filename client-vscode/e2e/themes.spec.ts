// It leaves a screenshot of each theme in test-results/. docs/screenshot.png is the dark one.

import { resolve } from "node:path";
import { expect } from "@playwright/test";
import { test } from "./workbench";

const THEMES = [
  ["Dark Modern", "vscode-dark"],
  ["Light Modern", "vscode-light"],
  ["Default High Contrast", "vscode-high-contrast"],
];
const RULES = `# Conventions

- Money is held in integer cents, and is rounded once, at the end.
- Every migration has a matching rollback.
- Never change a public JSON field name.

# Tests

- Run the whole suite before you commit.
- A bug fix comes with the test that would have caught it.
`;

for (const [theme, kind] of THEMES) {
  test(`the view follows the theme ${theme}`, async ({ code }, { outputDir }) => {
    code.write("invoices/AGENTS.md", RULES);
    const builtin = { "contextLsp.summarizer": { provider: "builtin" }, "contextLsp.keepTurns": 1 };
    await code.open({ "workbench.colorTheme": theme, ...builtin });
    await code.page.getByRole("treeitem", { name: "AGENTS.md" }).dblclick();
    await code.run("Context: Open Transcript");
    const input = code.page.locator(".quick-input-box input");
    await input.fill(resolve("../examples/conversation.json"));
    await code.pick("conversation.json");
    await expect(code.view.locator(".ring")).toBeVisible();
    await code.run("Context: Continue in Chat");
    await expect(code.lastReply).toContainText("This chat now goes on");
    await expect(code.page.locator(".codelens-decoration").first()).toContainText("Whole file");
    await code.gauge.hover();
    await expect(code.page.locator(".monaco-hover", { hasText: "Free space" })).toBeVisible();
    await code.page.screenshot({ path: `${outputDir}/hover.png` });
    await code.editor.click();
    await code.say("/compact");
    await expect(code.lastReply).toContainText("Context compacted");
    await expect(code.view.locator(`body.${kind} .marker`)).toBeAttached();
    await code.page.screenshot({ path: `${outputDir}/compacted.png` });
    await code.view.locator(".marker").scrollIntoViewIfNeeded();
    await code.page.screenshot({ path: `${outputDir}/timeline.png` });
  });
}
