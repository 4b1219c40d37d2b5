// Where the reader is in the view: keeping that, and taking them to a message.

import { PAGE_ROWS, type Place, type SessionState } from "../view/messages";
import { recalled, remember, send } from "./editor";

const TOPS_KEPT = 20;
const ROWS_BEFORE_TARGET = 5;

let drawn: SessionState | undefined;
// A message to go to once its place is drawn.
let wanted: { id: number; place: Place } | undefined;

export const rowId = (id: number): string => `message-${id}`;

export function moveTo(place: Place): void {
  if (drawn) send({ kind: "place", sessionId: drawn.conversation.sessionId, place });
}

/** One message is shown among its neighbours, and several by themselves. */
export function goTo(ids: number[], label = ""): void {
  const [first] = ids;
  if (!first || !drawn) return;
  const { place, rows } = drawn;
  const isDrawn = !place.query && !place.group && rows.some(({ id }) => id === first);
  if (ids.length > 1) travel(first, { count: PAGE_ROWS, group: { label, ids } });
  else if (isDrawn) travel(first, place);
  else travel(first, { count: PAGE_ROWS, from: Math.max(1, first - ROWS_BEFORE_TARGET) });
}

export function goToNewest(): void {
  travel(Infinity, { count: PAGE_ROWS });
}

export function goToFirstHit(query: string | undefined): void {
  travel(0, { count: PAGE_ROWS, query });
}

function travel(id: number, place: Place): void {
  wanted = { id, place };
  moveTo(place);
  arrive();
}

export function afterDrawing(session: SessionState | undefined): void {
  const before = drawn;
  drawn = session;
  if (!session) return;
  const { sessionId } = session.conversation;
  if (sessionId !== before?.conversation.sessionId) {
    const { element = "", offset = 0 } = recalled().tops?.[sessionId] ?? {};
    const top = document.getElementById(element)?.getBoundingClientRect().top;
    window.scrollTo(0, top === undefined ? 0 : window.scrollY + top - offset);
    wanted = undefined;
  }
  arrive();
}

function arrive(): void {
  // A drawing that was already on its way does not have the message yet.
  if (!wanted || !drawn || JSON.stringify(wanted.place) !== JSON.stringify(drawn.place)) return;
  const [{ id }, { rows }] = [wanted, drawn];
  wanted = undefined;
  // Ids have gaps where the conversation was rewound, so the next one will do.
  const row = rows.find((each) => each.id >= id) ?? rows.at(-1);
  const element = row ? document.getElementById(rowId(row.id)) : null;
  element?.scrollIntoView({ block: "center" });
  // By now the user may be typing elsewhere, and taking the focus would close a palette.
  if (document.hasFocus()) element?.focus();
}

window.addEventListener("scrollend", () => {
  if (!drawn) return;
  const { conversation, place, rows } = drawn;
  const anchors = [...document.querySelectorAll("section[id], .message")];
  const top = anchors.findLast((each) => each.getBoundingClientRect().top <= 1) ?? anchors[0];
  if (!top) return;
  const others = Object.entries(recalled().tops ?? {}).slice(1 - TOPS_KEPT);
  const here = { element: top.id, offset: top.getBoundingClientRect().top };
  remember({ tops: { ...Object.fromEntries(others), [conversation.sessionId]: here } });
  // New messages must not push out the ones that are being read.
  const isAtEnd = window.scrollY + window.innerHeight >= document.body.scrollHeight - 1;
  const keepsUp = !place.from && !place.query && !place.group;
  if (keepsUp && !isAtEnd && top.matches(".message")) {
    moveTo({ from: rows[0]?.id, count: place.count + PAGE_ROWS });
  }
});
