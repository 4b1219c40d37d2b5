import type { LogOutputChannel } from "vscode";
import {
  CloseAction,
  ErrorAction,
  type InitializeParams,
  LanguageClient,
} from "vscode-languageclient/node";
import type { Program } from "./launcher";
import { defaultSettings, SECTION } from "./settings";

// The files that may get a lens. The server knows which do.
const PRICED = [
  "**/*.{md,mdc}",
  "**/{mcp,.mcp}.json",
  "**/{.clinerules,.cursorrules}",
  "**/.clinerules/**",
];

/** It shows no message of its own about a failure: `Server` says what to do about one. */
export class Client extends LanguageClient {
  constructor(
    readonly program: Program,
    cwd: string,
    log: LogOutputChannel,
    onCrash: () => void,
  ) {
    super(
      SECTION,
      "context-lsp",
      { command: program.command, args: [...program.args, "serve"], options: { cwd } },
      {
        documentSelector: PRICED.map((pattern) => ({ scheme: "file", pattern })),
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

  serves(method: string): boolean {
    type Offer = { context?: { methods?: string[] } } | undefined;
    const offer = this.initializeResult?.capabilities.experimental as Offer;
    return offer?.context?.methods?.includes(method) ?? false;
  }

  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { context: { summarize: true, secret: true } };
  }
}
