import { Fragment, type JSX } from "preact";
import type { Marker, Row, SessionState } from "../view/messages";
import { count } from "../wording";
import { Icon, send } from "./controls";

export function Timeline(session: SessionState): JSX.Element {
  const { sessionId, rows, markers, hasEarlier } = session;
  const earlier = (): void => {
    send({ kind: "earlier" });
  };
  const between = (from: number, to: number): JSX.Element[] =>
    markers
      .filter(({ afterId }) => from <= afterId && afterId < to)
      .map((marker) => <Divider key={marker.number} sessionId={sessionId} marker={marker} />);
  return (
    <section aria-labelledby="timeline">
      <h2 id="timeline">Timeline</h2>
      {!rows.length && <p class="quiet empty">No messages yet.</p>}
      {hasEarlier && (
        <button class="link earlier" onClick={earlier}>
          Show earlier messages
        </button>
      )}
      <ol>
        {between(0, rows[0]?.id ?? 0).slice(-1)}
        {rows.map((row, place) => (
          <Fragment key={row.id}>
            <Message session={session} row={row} />
            {between(row.id, rows[place + 1]?.id ?? Infinity)}
          </Fragment>
        ))}
      </ol>
    </section>
  );
}

function Divider({ sessionId, marker }: { sessionId: string; marker: Marker }): JSX.Element {
  const open = (): void => {
    send({ kind: "checkpoint", sessionId, id: marker.number });
  };
  return (
    <li class="marker">
      <button class="link" title={`Checkpoint ${marker.number}: ${marker.title}`} onClick={open}>
        <Icon name="fold" /> Context compacted
      </button>
      <span class="quiet">{marker.saving}</span>
    </li>
  );
}

function Message({ session, row }: { session: SessionState; row: Row }): JSX.Element {
  const { id, role, text, tokens, pinned, state } = row;
  const action = (kind: "pin" | "unpin" | "fork" | "open", icon: string, title: string) => {
    const onClick = (): void => {
      send({ kind, sessionId: session.sessionId, id });
    };
    return (
      <button
        class={`action ${kind}`}
        title={title}
        aria-label={`${title} ${id}`}
        onClick={onClick}
      >
        <Icon name={icon} />
      </button>
    );
  };
  return (
    <li class={`message ${state}`}>
      <header>
        <span class="role">{role}</span>
        <span class="quiet label">
          {count(tokens)} {tokens === 1 ? "token" : "tokens"}
          {state !== "active" && ` · ${state}`}
        </span>
        {action("open", "go-to-file", "Open message")}
        {action("fork", "repo-forked", "Fork from message")}
        {!session.readOnly &&
          (pinned
            ? action("unpin", "pinned", "Unpin message")
            : action("pin", "pin", "Pin message"))}
      </header>
      <p>{text.replace(/\n\s*\n/g, "\n")}</p>
    </li>
  );
}
