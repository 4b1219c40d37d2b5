// What passes between the extension and its webview.

import type { Breakdown, TimelineEntry } from "../protocol";
import type { ServerState } from "../server/server";

export type Row = Pick<TimelineEntry, "id" | "role" | "text" | "tokens" | "pinned" | "state">;

export interface Marker {
  number: number;
  title: string;
  saving: string;
  /** It is drawn after this entry. */
  afterId: number;
}

export interface SessionState {
  sessionId: string;
  readOnly: boolean;
  breakdown: Breakdown;
  rows: Row[];
  markers: Marker[];
  hasEarlier: boolean;
}

export interface ViewState {
  server: ServerState;
  session?: SessionState;
}

export const BUTTONS = [
  "compact",
  "continueInChat",
  "followAgent",
  "installServer",
  "openChat",
  "openTranscript",
  "previewCompaction",
  "restartServer",
  "undo",
] as const;

export type Action =
  | { kind: "ready" | "earlier" }
  | { kind: "run"; command: (typeof BUTTONS)[number] }
  | { kind: "pin" | "unpin" | "fork" | "open" | "checkpoint"; sessionId: string; id: number };
