import * as vscode from "vscode";
import type { ActiveSession, Shown } from "./activeSession";
import { breakdownMarkdown } from "./breakdownMarkdown";
import type { Server } from "./server/server";
import { percent, usage } from "./wording";

// The icon font has a ring for each twentieth.
const STEPS = 20;

export function createGauge(server: Server, active: ActiveSession): vscode.StatusBarItem {
  const item = vscode.window.createStatusBarItem("gauge", vscode.StatusBarAlignment.Right, 100);
  const compacting = new Set<string>();
  item.name = "Context Usage";
  item.command = "contextLsp.showUsage";

  function draw(): void {
    if (!active.shown) {
      item.text = "$(context-ring-0)";
      item.tooltip = "Context usage: no session yet";
      item.accessibilityInformation = { label: item.tooltip, role: "button" };
      item.backgroundColor = undefined;
      return;
    }
    const { sessionId, breakdown } = active.shown;
    // A blocked session may or may not be compacting.
    const busy = breakdown.state === "compacting" || compacting.has(sessionId);
    const step = Math.min(STEPS, Math.round((STEPS * breakdown.percent) / 100));
    item.text = `$(${busy ? "loading~spin" : `context-ring-${step}`}) ${percent(breakdown)}`;
    item.backgroundColor =
      breakdown.used >= breakdown.compactAt
        ? new vscode.ThemeColor("statusBarItem.warningBackground")
        : undefined;
    item.tooltip = hover(active.shown);
    const label = `Context ${percent(breakdown)} full, ${usage(breakdown)}`;
    item.accessibilityInformation = { label: label + (busy ? ", compacting" : ""), role: "button" };
  }

  server.compacted.event(({ sessionId, status }) => {
    if (status === "inProgress") compacting.add(sessionId);
    else compacting.delete(sessionId);
    draw();
  });
  server.stateChanged.event(compacting.clear.bind(compacting));
  active.changed.event(draw);
  draw();
  item.show();
  return item;
}

function hover({ breakdown, readOnly }: Shown): vscode.MarkdownString {
  const [title, command] = readOnly
    ? ["Continue in Chat", "contextLsp.continueInChat"]
    : ["Compact", "contextLsp.compact"];
  const text = breakdownMarkdown(breakdown, true).appendMarkdown(
    `[${title}](command:${command}) · [Details](command:contextLsp.showUsage)`,
  );
  text.isTrusted = { enabledCommands: [command, "contextLsp.showUsage"] };
  return text;
}
