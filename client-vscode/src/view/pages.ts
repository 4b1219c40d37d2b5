// Fetching the messages at a place in the timeline.

import type { Explanation, TimelineEntry } from "../protocol";
import type { Server } from "../server/server";
import type { Page, Place } from "./messages";
import { rowOf } from "./rows";

// Only the hits' ids are used, and this is room for a few hundred.
const SEARCH_TOKENS = 50_000;

export async function pageAt(
  server: Server,
  sessionId: string,
  place: Place,
  explaining: Promise<Explanation>,
): Promise<Page> {
  const fetch = place.query || place.group ? scattered : stretch;
  const [{ entries, ...ends }, explanation] = await Promise.all([
    fetch(server, sessionId, place),
    explaining,
  ]);
  return { place, ...ends, rows: entries.map((each) => rowOf(each, explanation, place.query)) };
}

type Fetched = Pick<Page, "hasEarlier" | "hasLater"> & { entries: TimelineEntry[] };

async function stretch(server: Server, sessionId: string, place: Place): Promise<Fetched> {
  const { from, count: limit } = place;
  if (from) {
    const params = { sessionId, limit, afterId: from - 1 };
    const { entries, nextAfterId } = await server.request("context/timeline", params);
    // With none, the conversation was rewound to before this place.
    if (entries.length) return { entries, hasEarlier: from > 1, hasLater: Boolean(nextAfterId) };
  }
  const params = { sessionId, limit, beforeId: Number.MAX_SAFE_INTEGER };
  const { entries, nextBeforeId } = await server.request("context/timeline", params);
  return { entries, hasEarlier: Boolean(nextBeforeId), hasLater: false };
}

async function scattered(server: Server, sessionId: string, place: Place): Promise<Fetched> {
  const { query, group, count } = place;
  const { ids } =
    group ??
    (await server.request("context/recall", { sessionId, query, maxTokens: SEARCH_TOKENS }));
  const pages = await Promise.all(
    ids
      .slice(0, count)
      .map((id) =>
        server.request("context/timeline", { sessionId, afterId: id - 1, beforeId: id + 1 }),
      ),
  );
  const entries = pages.flatMap((page) => page.entries);
  return { entries, hasEarlier: false, hasLater: ids.length > count };
}
