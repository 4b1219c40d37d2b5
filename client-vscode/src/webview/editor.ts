// The webview's line to the extension, and what it remembers while it is hidden.

import type { Action, Arguments, Command } from "../view/messages";

interface Memory {
  /** Which sections are open. */
  open?: Record<string, boolean>;
  /** For each conversation, what was at the top of the view, and how far above its edge. */
  tops?: Record<string, { element: string; offset: number }>;
}

const editor = acquireVsCodeApi<Memory>();

export const recalled = (): Memory => editor.getState() ?? {};

export function remember(part: Memory): void {
  editor.setState({ ...recalled(), ...part });
}

export function send(action: Action): void {
  editor.postMessage(action);
}

export function run(command: Command, ...args: Arguments): void {
  send({ kind: "run", command, args });
}
