import { commands, type ExtensionContext, ProgressLocation, window } from "vscode";
import { messageOf } from "../errors";
import { environmentsOf } from "../server/locate";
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
      await environmentsOf(context).install(report, abort.signal);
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
  if (server.state === "running") void sayWhatIsNext();
}

async function sayWhatIsNext(): Promise<void> {
  const message =
    "The server is installed, and new terminals have the context-lsp command. The ring in the " +
    "status bar now follows this folder's latest conversation. To compact one too, connect its " +
    "agent or start a chat.";
  const choice = await window.showInformationMessage(message, "Connect an Agent", "Start a Chat");
  if (!choice) return;
  await commands.executeCommand(
    `contextLsp.${choice === "Start a Chat" ? "openChat" : "connectAgent"}`,
  );
}
