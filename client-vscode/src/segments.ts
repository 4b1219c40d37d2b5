// Where the categories lie along a ring or a bar, in percent of its length.

import type { Breakdown } from "./protocol";
import { CATEGORIES } from "./wording";

export interface Segment {
  start: number;
  length: number;
  colour: string;
}

export function segments({ categories, used, window }: Breakdown): Segment[] {
  let end = 0;
  return CATEGORIES.filter(({ key }) => categories[key] > 0).map(({ key, colour }) => {
    const [start, length] = [end, (100 * categories[key]) / Math.max(used, window)];
    end += length;
    return { start, length, colour };
  });
}

/** Where compaction starts. */
export function tick({ compactAt, used, window }: Breakdown): number {
  return (100 * compactAt) / Math.max(used, window);
}
