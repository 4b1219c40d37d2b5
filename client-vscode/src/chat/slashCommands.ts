import { breakdownMarkdown, literal } from "../breakdownMarkdown";
import { NOTHING_TO_COMPACT } from "../commands/compaction";
import { count, saving, usage } from "../wording";
import { type Exchange, tellOfCompactions } from "./reply";

export const SLASH_COMMANDS: Record<string, ((exchange: Exchange) => Promise<void>) | undefined> = {
  async context({ server, receipt: { sessionId }, stream }) {
    stream.markdown(breakdownMarkdown(await server.request("context/breakdown", { sessionId })));
  },

  async compact(exchange) {
    const { server, receipt, request, stream, token } = exchange;
    const params = { sessionId: receipt.sessionId, focus: request.prompt.trim() || undefined };
    const report = (step: string): void => {
      stream.progress(literal(step));
    };
    const { checkpoint } = await server.compact(params, report, token);
    if (checkpoint?.trigger === "chain") stream.markdown(`Condensed ${saving(checkpoint)}.`);
    if (!checkpoint) stream.markdown(NOTHING_TO_COMPACT);
    await tellOfCompactions(exchange);
  },

  async checkpoints({ server, receipt: { sessionId }, request, stream }) {
    const asked = request.prompt.trim();
    if (!/^\d*$/.test(asked)) throw new Error("Give a checkpoint's number, as in /checkpoints 2.");
    const number = asked ? Number(asked) : undefined;
    const { checkpoints } = await server.request("context/checkpoints", { sessionId, number });
    if (!checkpoints.length) stream.markdown("This chat has not been compacted yet.");
    for (const checkpoint of checkpoints) {
      const title = `**Checkpoint ${checkpoint.number ?? ""}: ${literal(checkpoint.title)}**`;
      stream.markdown(`${title}, ${saving(checkpoint)}${checkpoint.undone ? " (undone)" : ""}\n\n`);
      if (asked) stream.markdown(fenced(checkpoint.summary || "Large messages were masked."));
    }
  },

  async undo({ server, receipt: { sessionId }, stream }) {
    const { breakdown } = await server.request("context/undo", { sessionId });
    stream.markdown(`Compaction undone: ${count(breakdown.used)} tokens are in use.`);
  },

  async continue({ server, receipt: { sessionId }, stream }) {
    const { setup, breakdown } = await server.request("context/get", { sessionId });
    const title = literal(setup.title || "the session");
    stream.markdown(`This chat now goes on from **${title}** (${usage(breakdown)}).`);
  },
};

function fenced(text: string): string {
  const longest = Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length));
  const fence = "`".repeat(longest + 1);
  return `${fence}markdown\n${text}\n${fence}\n`;
}
