// The status bar takes no image, only glyphs: here is one ring for each twentieth, from U+E000 on.

import svg2ttf from "svg2ttf";

const STEPS = 20;
const SIZE = 1024;
const [OUTER, TRACK, FILL] = [448, 56, 176];

function point(radius, turn) {
  const angle = 2 * Math.PI * turn;
  return `${SIZE / 2 + radius * Math.sin(angle)} ${SIZE / 2 + radius * Math.cos(angle)}`;
}

/** Clockwise from the top, in two halves, because one arc cannot be a whole circle. */
function band(width, turn) {
  const arc = (radius, sweep, to) => `A${radius} ${radius} 0 0 ${sweep} ${point(radius, to)}`;
  const inner = OUTER - width;
  const out = arc(OUTER, 0, turn / 2) + arc(OUTER, 0, turn);
  const back = arc(inner, 1, turn / 2) + arc(inner, 1, 0);
  return `M${point(OUTER, 0)}${out}L${point(inner, turn)}${back}Z`;
}

export function ringFont() {
  const glyphs = Array.from({ length: STEPS + 1 }, (_, step) => {
    const path = band(TRACK, 1) + (step ? band(FILL, step / STEPS) : "");
    return `<glyph glyph-name="ring${step}" unicode="&#${0xe000 + step};" d="${path}"/>`;
  });
  const face = `<font-face font-family="rings" units-per-em="${SIZE}" ascent="${SIZE}" descent="0"/>`;
  const font = `<font id="rings" horiz-adv-x="${SIZE}">${face}${glyphs.join("")}</font>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg"><defs>${font}</defs></svg>`;
  return svg2ttf(svg, { ts: 0 }).buffer;
}
