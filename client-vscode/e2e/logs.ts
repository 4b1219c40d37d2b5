// Records of a Claude Code log.

let records = 0;

function record(type: string, message: object) {
  return { type, uuid: `r${++records}`, parentUuid: null, message };
}

export const user = (content: unknown) => record("user", { role: "user", content });

export function reply(content: string | object[], tokens: number, model = "claude-haiku-4-5") {
  const blocks = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const usage = { input_tokens: 100, cache_read_input_tokens: tokens - 100, output_tokens: 9 };
  return record("assistant", { id: `m${records}`, model, content: blocks, usage });
}

export const exchange = (question: string, tokens: number, model?: string) => [
  user(question),
  reply("Done.", tokens, model),
];

/** The agent's own, for which it logs only the size before. */
export const compaction = (preTokens: number) => [
  { ...record("system", {}), subtype: "compact_boundary", compactMetadata: { preTokens } },
  {
    ...user("This session is being continued. The exporter is half ported."),
    isCompactSummary: true,
  },
];

/** Twenty turns, in which one file is read again and again. Turn 3 holds the word "leap". */
export function workingSession() {
  const folder = "/Users/ada/work/billing/services/invoices/internal";
  let tokens = 14_000;
  return Array.from({ length: 20 }, (_, turn) => {
    const [name, lines] = turn % 2 ? [`query${turn}.sql`, 10 * turn] : ["exporter.go", 400];
    const input = { file_path: `${folder}/${name}` };
    const call = { type: "tool_use", id: `call${turn}`, name: "Read", input };
    const content = `// ${name}\n${"total := round(sum(lines) * rate)\n".repeat(lines)}`;
    const topic = turn === 2 ? "the leap day" : `query ${turn}`;
    return [
      user(turn ? `Now look at ${topic}` : "Port the invoice exporter to Postgres"),
      reply([call], tokens),
      user([{ type: "tool_result", tool_use_id: call.id, content }]),
      reply(`## Done\n\n- **Rounding** stays in \`${name}\``, (tokens += 13 * lines + 100)),
    ];
  }).flat();
}
