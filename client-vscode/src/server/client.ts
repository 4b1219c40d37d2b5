import type { LogOutputChannel } from "vscode";
import {
  CloseAction,
  ErrorAction,
  type InitializeParams,
  LanguageClient,
} from "vscode-languageclient/node";
import type { Program } from "./locate";
import { defaultSettings, SECTION } from "./settings";

/** It shows no message of its own about a failure: `Server` says what to do about one. */
export class Client extends LanguageClient {
  constructor(program: Program, cwd: string, log: LogOutputChannel, onCrash: () => void) {
    super(
      SECTION,
      "context-lsp",
      { ...program, options: { cwd } },
      {
        documentSelector: [{ scheme: "file", pattern: "**/*.md" }],
        outputChannel: log,
        initializationOptions: { summarizer: defaultSettings().summarizer },
        initializationFailedHandler: () => false,
        middleware: { workspace: { configuration: () => [defaultSettings()] } },
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            onCrash();
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
      },
    );
  }

  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { context: { summarize: true, secret: true } };
  }
}
