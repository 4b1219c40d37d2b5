import type { Breakdown } from "./protocol";
import { segments, tick } from "./segments";
import { basis, CATEGORIES, count, figures, iconOf, literal, percent, usage } from "./wording";

interface Options {
  /** For a hover: the Chat view shows no inline images. */
  pictures?: boolean;
  /** The agent of a log compacts when it sees fit, and not at our threshold. */
  isLog?: boolean;
}

export function breakdownMarkdown(breakdown: Breakdown, { pictures, isLog }: Options = {}): string {
  const rows = CATEGORIES.map(({ key, label, colour }) => {
    const swatch = pictures ? image(14, 9, `<circle cx="5" cy="5" r="4" fill="${colour}"/>`) : "";
    const [tokens, part] = figures(breakdown, key);
    return `| ${swatch}${label} | &emsp;&emsp;${tokens} | &emsp;${literal(part)} |`;
  });
  const threshold = isLog ? "" : `  \nCompacts at ${count(breakdown.compactAt)}`;
  const paragraphs = [
    `**${literal(breakdown.model)}** · ${usage(breakdown)} (${percent(breakdown)})`,
    ...(pictures ? [bar(breakdown, !isLog)] : []),
    ["| Category | Tokens | Share |", "|:--|--:|--:|", ...rows].join("\n"),
    literal(basis(breakdown)) + threshold,
    ...breakdown.warnings.map(({ code, message }) => `$(${iconOf(code)})  ${literal(message)}`),
  ];
  return paragraphs.join("\n\n") + "\n\n";
}

function bar(breakdown: Breakdown, ticked: boolean): string {
  const parts = segments(breakdown).map(
    ({ start, length, colour }) =>
      `<rect x="${start}%" y="2" width="${length}%" height="8" fill="${colour}"/>`,
  );
  const mark = `<rect x="${tick(breakdown)}%" width="2" height="12" fill="#888"/>`;
  return image(216, 12, parts.join("") + (ticked ? mark : ""));
}

function image(width: number, height: number, content: string): string {
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}">${content}</svg>`;
  return `![](data:image/svg+xml;base64,${Buffer.from(svg).toString("base64")})`;
}
