import { MarkdownString } from "vscode";
import type { Breakdown } from "./protocol";
import { segments, tick } from "./segments";
import { basis, CATEGORIES, count, percent, share, usage } from "./wording";

/** Text that Markdown shows as it is, on one line. */
export function literal(text: string): string {
  return text.replace(/\s+/g, " ").replace(/[!-/:-@[-`{-~]/g, "\\$&");
}

/** `pictures` is for a hover: the Chat view shows no inline images. */
export function breakdownMarkdown(breakdown: Breakdown, pictures = false): MarkdownString {
  const { categories, window } = breakdown;
  const rows = CATEGORIES.map(({ key, label, colour }) => {
    const swatch = pictures ? image(14, 9, `<circle cx="5" cy="5" r="4" fill="${colour}"/>`) : "";
    const [tokens, part] = [count(categories[key]), literal(share(categories[key], window))];
    return `| ${swatch}${label} | &emsp;&emsp;${tokens} | &emsp;${part} |`;
  });
  const paragraphs = [
    `**${literal(breakdown.model)}** · ${usage(breakdown)} (${percent(breakdown)})`,
    ...(pictures ? [bar(breakdown)] : []),
    ["| Category | Tokens | Share |", "|:--|--:|--:|", ...rows].join("\n"),
    `${literal(basis(breakdown))}  \nCompacts at ${count(breakdown.compactAt)}`,
    ...breakdown.warnings.map(({ message }) => `$(warning) ${literal(message)}`),
  ];
  return new MarkdownString(paragraphs.join("\n\n") + "\n\n", true);
}

function bar(breakdown: Breakdown): string {
  const parts = segments(breakdown).map(
    ({ start, length, colour }) =>
      `<rect x="${start}%" y="2" width="${length}%" height="8" fill="${colour}"/>`,
  );
  const mark = `<rect x="${tick(breakdown)}%" width="2" height="12" fill="#888"/>`;
  return image(216, 12, parts.join("") + mark);
}

function image(width: number, height: number, content: string): string {
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}">${content}</svg>`;
  return `![](data:image/svg+xml;base64,${Buffer.from(svg).toString("base64")})`;
}
