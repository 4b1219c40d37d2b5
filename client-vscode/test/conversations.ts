import type { Breakdown, ConversationInfo } from "../src/protocol";

export function conversation(more: Partial<ConversationInfo> = {}) {
  const facts = { title: "Tidy the exporter", agentName: "Claude Code", here: true };
  return { sessionId: "s1", updatedAt: "2026-01-01T00:00:00Z", ...facts, ...more };
}

export function breakdown(used: number, more: Partial<Breakdown> = {}): Breakdown {
  const fixed = { systemPrompt: 0, instructions: 0, systemTools: 0, mcpTools: 0, buffer: 0 };
  return {
    model: "gpt-4o",
    window: 1000,
    used,
    percent: used / 10,
    categories: { ...fixed, messages: used, freeSpace: Math.max(0, 1000 - used) },
    compactAt: 800,
    blockAt: 950,
    basis: "counted",
    state: "idle",
    checkpoints: 0,
    revision: 1,
    warnings: [],
    ...more,
  };
}
