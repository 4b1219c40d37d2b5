import { expect, test } from "@playwright/test";
import { rowOf } from "../src/view/rows";

const turns = [{ firstId: 1, tokens: 1, label: "Tidy the exporter, please" }];

function row(role: string, text: string, message = {}, query = "") {
  const facts = { id: 1, format: "anthropic", tokens: 1, pinned: false, state: "active" } as const;
  return rowOf({ ...facts, role, text, message }, { byFile: [], turns }, query);
}

test("a reply loses its Markdown, and its calls and the user's words stay as they are", () => {
  const reply = "## Plan\n\n- **Read** `a.py`\n- See [docs](http://x)\n\n```py\nx = 1\n```\n";
  const call = 'Read({"path": "__init__.py"})';
  expect(row("assistant", reply + call).text).toBe(`Plan\n• Read a.py\n• See docs\nx = 1\n${call}`);
  expect(row("user", "**not** <b>bold</b>").text).toBe("**not** <b>bold</b>");
});

test("a row with no text says what it holds", () => {
  const notes = ["thinking", "image", "tool_result"].map(
    (type) => row("assistant", " \n", { content: [{ type }] }).note,
  );
  expect(notes).toEqual(["Thinking, not shown", "A picture", "No text"]);
});

test("a search's hit starts near the match, however far in that is", () => {
  const { text } = row("tool", `${"filler ".repeat(900)}the Rounding rule`, {}, "rounding bug");
  expect(text).toMatch(/^….{20,24}Rounding rule$/);
});

test("a prompt starts at what the user typed, and not at what the agent put before it", () => {
  const text = "<system-reminder>Rules</system-reminder>\nTidy the exporter,\nplease";
  expect(row("user", text).text).toBe("…Tidy the exporter,\nplease");
});
