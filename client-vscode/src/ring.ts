// The segmented ring, as SVG attributes in a box of 100 by 100.

import type { Breakdown } from "./protocol";
import { CATEGORIES } from "./wording";

type Attributes = Record<string, string | number>;

export function segments({ categories, used, window }: Breakdown): Attributes[] {
  let start = 0;
  return CATEGORIES.filter(({ key }) => categories[key] > 0).map(({ key, colour }) => {
    const length = (100 * categories[key]) / Math.max(used, window);
    start += length;
    return {
      cx: 50,
      cy: 50,
      r: 41,
      fill: "none",
      stroke: colour,
      "stroke-width": 10,
      pathLength: 100,
      "stroke-dasharray": `${length} 100`,
      "stroke-dashoffset": length - start,
      transform: "rotate(-90 50 50)",
    };
  });
}

/** Where compaction starts. */
export function tick({ compactAt, used, window }: Breakdown): Attributes {
  const degrees = (360 * compactAt) / Math.max(used, window);
  return { x1: 50, x2: 50, y1: 1, y2: 17, transform: `rotate(${degrees} 50 50)` };
}
