// What the extension exports. Copy this file and protocol.ts into an extension that uses it.

import type { CancellationToken, Disposable, Event } from "vscode";
import type { DidChange, DidCompact, Requests, SummarizeParams, SummarizeResult } from "./protocol";

export type Method = keyof Requests;

export type Summarizer = (
  params: SummarizeParams,
  token: CancellationToken,
) => Promise<SummarizeResult>;

export interface ContextApi {
  readonly version: 1;
  /** A failure rejects with the server's `code`, `message` and `data.reason`. */
  request<M extends Method>(
    method: M,
    params: Requests[M]["params"],
    token?: CancellationToken,
  ): Promise<Requests[M]["result"]>;
  /** Points the gauge, the Context view and the commands at a session. */
  show(sessionId: string): Promise<void>;
  /** Writes the summaries of a session whose `settings.summarizer.provider` is `"client"`. */
  registerSummarizer(sessionId: string, summarizer: Summarizer): Disposable;
  readonly onDidChange: Event<DidChange>;
  readonly onDidCompact: Event<DidCompact>;
}
