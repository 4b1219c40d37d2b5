import { workspace } from "vscode";
import type { Settings, SummarizerSettings } from "../protocol";

export const SECTION = "contextLsp";

const FORWARDED = [
  "autoCompact",
  "compactThreshold",
  "blockThreshold",
  "outputReserve",
  "keepTurns",
  "largeOutputBytes",
  "strategy",
  "chain",
] satisfies (keyof Settings)[];

const inspect = <T>(key: string) => workspace.getConfiguration(SECTION).inspect<T>(key);

// These two are read from the user's settings alone: a repository must not be able to start a
// program, or to choose where the conversation is sent.
export const serverPath = (): string => inspect<string>("server.path")?.globalValue?.trim() ?? "";

export function chosenSummarizer(): SummarizerSettings | undefined {
  const chosen = inspect<SummarizerSettings | null>("summarizer")?.globalValue;
  return chosen?.provider && chosen.provider !== "client" ? chosen : undefined;
}

/** Only what the user has set, so that the server's environment variables still apply. */
export function defaultSettings(): Settings {
  const given = FORWARDED.map((key): [string, unknown] => {
    const values = inspect(key);
    return [key, values?.workspaceValue ?? values?.globalValue];
  });
  // Only a chat has a model here to write its summaries, and it asks for that itself.
  return {
    ...Object.fromEntries(given),
    summarizer: chosenSummarizer() ?? { provider: "builtin" },
  };
}
