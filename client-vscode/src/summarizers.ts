// Answers `context/summarize`, with the model that a session's chat uses.

import * as vscode from "vscode";
import { LSPErrorCodes, ResponseError } from "vscode-languageclient/node";
import type { Summarizer } from "./api";
import { unlessStopped } from "./cancellation";
import { isCancellation, messageOf } from "./errors";
import type { SummarizeParams, SummarizeResult } from "./protocol";

export class Summarizers {
  private readonly registered = new Map<string, Summarizer>();

  constructor(private readonly memory: vscode.Memento) {}

  register(sessionId: string, summarizer: Summarizer): vscode.Disposable {
    this.registered.set(sessionId, summarizer);
    return new vscode.Disposable(() => {
      if (this.registered.get(sessionId) === summarizer) this.registered.delete(sessionId);
    });
  }

  /** Several vendors serve one family, and the text must go to the one that the user picked. */
  async picked(model: vscode.LanguageModelChat): Promise<void> {
    await this.memory.update(`model:${nameOf(model)}`, { vendor: model.vendor, id: model.id });
  }

  async summarize(
    params: SummarizeParams,
    token: vscode.CancellationToken,
  ): Promise<SummarizeResult> {
    try {
      const summarizer = this.registered.get(params.sessionId) ?? this.askModel.bind(this);
      return await unlessStopped(summarizer(params, token), token);
    } catch (error) {
      // Any other kind of error reaches the user wrapped in the protocol's words.
      const cause = isCancellation(error) ? "It was stopped." : messageOf(error);
      throw new ResponseError(LSPErrorCodes.RequestFailed, cause);
    }
  }

  private async askModel(
    params: SummarizeParams,
    token: vscode.CancellationToken,
  ): Promise<SummarizeResult> {
    const model = await this.lastPicked(params.model);
    const options = { justification: "To summarize the earlier part of your conversation." };
    const prompt = vscode.LanguageModelChatMessage.User(params.prompt);
    let text = "";
    for await (const piece of (await model.sendRequest([prompt], options, token)).text) {
      text += piece;
    }
    return { text };
  }

  private async lastPicked(name: string): Promise<vscode.LanguageModelChat> {
    const selector = this.memory.get<vscode.LanguageModelChatSelector>(`model:${name}`);
    const [model] = selector ? await vscode.lm.selectChatModels(selector) : [];
    if (model) return model;
    throw new Error(`${name} is not available. Send "@context /compact" in the session's chat.`);
  }
}

/** The name by which the server knows a model's tokenizer. */
export const nameOf = (model: vscode.LanguageModelChat): string => model.family || model.id;
