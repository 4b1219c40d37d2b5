// API keys. Each is kept under the address that it is for, and is never given for another.

import { type SecretStorage, window } from "vscode";
import type { SecretParams } from "../protocol";
import { chosenSummarizer } from "./settings";

const ADDRESSES = {
  openai: "https://api.openai.com",
  anthropic: "https://api.anthropic.com",
  gemini: "https://generativelanguage.googleapis.com",
  ollama: "http://127.0.0.1:11434",
};

export async function keyFor(secrets: SecretStorage, params: SecretParams): Promise<string | null> {
  return (await secrets.get(new URL(params.baseUrl).origin)) ?? null;
}

export async function setKey(secrets: SecretStorage): Promise<void> {
  const chosen = chosenSummarizer();
  const items = Object.entries(ADDRESSES).map(([label, description]) => ({ label, description }));
  if (chosen?.baseUrl) {
    if (!/^https?:\/\/./i.test(chosen.baseUrl.trim())) {
      throw new Error("contextLsp.summarizer.baseUrl must start with http:// or https://.");
    }
    items.unshift({ label: "Your summarizer", description: new URL(chosen.baseUrl).origin });
  }
  const picked = await window.showQuickPick(items, { placeHolder: "Whose API key is it?" });
  if (!picked) return;
  const address = picked.description;
  const prompt = `The key for ${address}. Leave it empty to remove the stored one.`;
  const key = (await window.showInputBox({ prompt, password: true, ignoreFocusOut: true }))?.trim();
  if (key === undefined) return;
  await (key ? secrets.store(address, key) : secrets.delete(address));
  window.setStatusBarMessage(key ? "The API key is stored." : "The API key is removed.", 5000);
}
