import { CancellationError, type CancellationToken } from "vscode";

/** For a model or a tool, which may go on long after it is told to stop. */
export function unlessStopped<T>(work: Promise<T>, token: CancellationToken): Promise<T> {
  return new Promise((resolve, reject) => {
    const listening = token.onCancellationRequested(() => {
      reject(new CancellationError());
    });
    Promise.resolve(work)
      .then(resolve, reject)
      .finally(() => {
        listening.dispose();
      });
  });
}
