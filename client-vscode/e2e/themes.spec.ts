// It leaves screenshots of each theme in test-results/. docs/screenshot.png is the dark hover.

import { expect } from "@playwright/test";
import { workingSession } from "./logs";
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

test("the view follows each theme, and cuts no category short when narrow", async ({ code }, {
  outputDir,
}) => {
  code.write("invoices/CLAUDE.md", RULES);
  code.log("one", workingSession());
  await code.page.setViewportSize({ width: 1280, height: 1000 });
  await code.open({ "workbench.secondarySideBar.defaultVisibility": "hidden" });
  await code.page.getByRole("treeitem", { name: "CLAUDE.md" }).dblclick();
  await expect(code.page.locator(".codelens-decoration").first()).toContainText("claude-haiku");
  await code.gauge.click();
  const { view, page } = code;
  for (const name of ["Instructions", "Messages"]) {
    await view.getByText(name, { exact: true }).click();
  }
  await view.getByText("Heaviest").click();
  const cutShort = (elements: Element[]) =>
    elements.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.textContent);

  for (const [theme, kind] of THEMES) {
    code.write("invoices/.vscode/settings.json", { "workbench.colorTheme": theme });
    await expect(view.locator(`body.${kind}`)).toBeAttached();
    for (const width of [180, 300]) {
      await code.setSideBarWidth(width);
      expect(
        await view.locator("html, :is(.row:not(.item), .estimates) .label").evaluateAll(cutShort),
      ).toEqual([]);
      for (const part of ["findings", "usage"]) {
        await view.locator(`#${part}`).evaluate((section) => section.scrollIntoView());
        const path = `${outputDir}/${kind}-${width}-${part}.png`;
        await page.locator(".part.sidebar").screenshot({ path });
      }
    }
    await code.gauge.hover();
    await expect(page.locator(".monaco-hover", { hasText: "Free space" })).toBeVisible();
    await page.screenshot({ path: `${outputDir}/${kind}-hover.png` });
    await page.keyboard.press("Escape");
  }
});
