/** Runs `job` for every call, but calls made during a run share one further run. */
export function merged(job: () => Promise<void>): () => Promise<void> {
  let running: Promise<unknown> = Promise.resolve();
  let queued: Promise<void> | undefined;
  return () => {
    queued ??= running.then(() => {
      queued = undefined;
      return job();
    });
    running = queued.catch(() => undefined);
    return queued;
  };
}
