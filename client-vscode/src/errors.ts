import { CancellationError } from "vscode";
import { LSPErrorCodes, ResponseError } from "vscode-languageclient/node";

export const GONE = "That conversation is no longer there.";

/** Its cause is already on the screen, with the button that mends it. */
export class AnnouncedError extends Error {}

export function messageOf(error: unknown): string {
  if (reasonOf(error) === "unknownSession") return GONE;
  return error instanceof Error ? error.message : String(error);
}

export function reasonOf(error: unknown): string | undefined {
  return error instanceof ResponseError
    ? (error.data as { reason?: string } | undefined)?.reason
    : undefined;
}

export function isCancellation(error: unknown): boolean {
  return (
    // One that came from another extension has kept only its name.
    (error instanceof Error && error.name === new CancellationError().name) ||
    (error instanceof ResponseError && error.code === LSPErrorCodes.RequestCancelled)
  );
}
