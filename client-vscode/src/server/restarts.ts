const MOST_CRASHES = 4;
const WITHIN_MS = 180_000;
const FIRST_DELAY_MS = 500;

/** When to start a crashed server again: ever later, and not at all if it keeps crashing. */
export class Restarts {
  private crashes: number[] = [];

  delayAfterCrash(now = Date.now()): number | undefined {
    this.crashes = [...this.crashes.filter((time) => now - time < WITHIN_MS), now];
    if (this.crashes.length < MOST_CRASHES) return FIRST_DELAY_MS * 2 ** (this.crashes.length - 1);
    // The next start is the user's own, and earns as many tries again.
    this.crashes = [];
    return undefined;
  }
}
