import { MarkdownString } from "vscode";
import type { Breakdown } from "./protocol";
import { basis, CATEGORIES, count, percent, share, usage } from "./wording";

/** Text that Markdown shows as it is, on one line. */
export function literal(text: string): string {
  return text.replace(/\s+/g, " ").replace(/[!-/:-@[-`{-~]/g, "\\$&");
}

export function svgImage(size: number, content: string): string {
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${size}" height="${size}" viewBox="0 0 100 100">${content}</svg>`;
  return `![](data:image/svg+xml;base64,${Buffer.from(svg).toString("base64")})`;
}

/** `swatches` is for a hover: the Chat view shows no inline images. */
export function breakdownMarkdown(breakdown: Breakdown, swatches = false): MarkdownString {
  const { categories, window } = breakdown;
  const rows = CATEGORIES.map(({ key, label, colour }) => {
    const swatch = swatches ? svgImage(9, `<circle cx="50" cy="50" r="50" fill="${colour}"/>`) : "";
    return `| ${swatch} ${label} | ${count(categories[key])} | ${literal(share(categories[key], window))} |`;
  });
  const paragraphs = [
    `**${literal(breakdown.model)}** · ${usage(breakdown)} (${percent(breakdown)})`,
    ["| Category | Tokens | Share |", "|:--|--:|--:|", ...rows].join("\n"),
    `${literal(basis(breakdown))}. Compaction starts at ${count(breakdown.compactAt)}.`,
    ...breakdown.warnings.map(({ message }) => `$(warning) ${literal(message)}`),
  ];
  return new MarkdownString(paragraphs.join("\n\n") + "\n\n", true);
}
