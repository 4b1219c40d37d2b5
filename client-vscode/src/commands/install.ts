import { type ExtensionContext, ProgressLocation, window } from "vscode";
import { messageOf } from "../errors";
import { environmentOf, install } from "../server/environment";
import type { Server } from "../server/server";
import { inert } from "../wording";

export async function installServer(context: ExtensionContext, server: Server): Promise<void> {
  const abort = new AbortController();
  const title = "Installing the context-lsp server";
  const options = { location: ProgressLocation.Notification, title, cancellable: true };
  try {
    await window.withProgress(options, async (progress, token) => {
      token.onCancellationRequested(() => {
        abort.abort();
      });
      const report = (message: string): void => {
        progress.report({ message });
      };
      await install(await environmentOf(context), report, abort.signal);
    });
  } catch (error) {
    if (abort.signal.aborted) return;
    // `venv` says on its standard output that the system lacks a package.
    const output = `${messageOf(error)}\n${(error as { stdout?: string }).stdout ?? ""}`.trim();
    server.log.error(output);
    const cause = output.includes("\n") ? "The log has Python's own words for why." : output;
    void window
      .showErrorMessage(inert(`The server was not installed. ${cause}`), "Show Log")
      .then((choice) => {
        if (choice) server.log.show();
      });
    return;
  }
  await server.restart();
}
