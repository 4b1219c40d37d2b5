import type { JSX } from "preact";
import type { Breakdown } from "../protocol";
import { segments, tick } from "../segments";
import type { SessionState } from "../view/messages";
import { basis, CATEGORIES, type Category, count, percent, share, usage } from "../wording";
import { Button, Icon } from "./controls";

export function Usage({ breakdown, readOnly }: SessionState): JSX.Element {
  return (
    <section aria-label="Usage">
      <div class="overview">
        <Ring {...breakdown} />
        <div>
          <h1>{breakdown.model}</h1>
          <p>{usage(breakdown)}</p>
          <p class="quiet">{basis(breakdown)}</p>
          <p class="quiet" role="status">
            {readOnly
              ? "Following an agent's log"
              : breakdown.state === "compacting"
                ? "Compacting…"
                : `Compacts at ${count(breakdown.compactAt)}`}
          </p>
        </div>
      </div>
      {CATEGORIES.map((category) => (
        <CategoryRow key={category.key} category={category} breakdown={breakdown} />
      ))}
      {breakdown.warnings.map(({ message }) => (
        <p class="warning" role="note" key={message}>
          <Icon name="warning" />
          <span>{message}</span>
        </p>
      ))}
      <div class="buttons">
        {readOnly ? (
          <Button command="continueInChat" label="Continue in Chat" primary />
        ) : (
          <>
            <Button command="compact" label="Compact" primary />
            <Button command="previewCompaction" label="Preview" />
            {breakdown.checkpoints > 0 && <Button command="undo" label="Undo" />}
          </>
        )}
      </div>
    </section>
  );
}

function Ring(breakdown: Breakdown): JSX.Element {
  const starts = `compaction starts at ${share(breakdown.compactAt, breakdown.window)}`;
  const label = `${percent(breakdown)} full; ${starts}`;
  return (
    <svg class="ring" viewBox="0 0 100 100" role="img" aria-label={label}>
      <title>{label}</title>
      {segments(breakdown).map(({ start, length, colour }) => (
        <circle
          key={colour}
          cx="50"
          cy="50"
          r="41"
          pathLength={100}
          stroke={colour}
          stroke-dasharray={`${length} 100`}
          stroke-dashoffset={-start}
          transform="rotate(-90 50 50)"
        />
      ))}
      <line x1="50" x2="50" y1="1" y2="17" transform={`rotate(${3.6 * tick(breakdown)} 50 50)`} />
      <text x="50" y="50">
        {percent(breakdown)}
      </text>
    </svg>
  );
}

function CategoryRow(props: { category: Category; breakdown: Breakdown }): JSX.Element {
  const { key, label, colour } = props.category;
  const { categories, window, items = [] } = props.breakdown;
  const heaviest = items.filter(({ category }) => category === key);
  const cells = (
    <>
      <Icon name="chevron-right" />
      <span class="swatch" style={{ background: colour }} />
      <span class="label">{label}</span>
      <span class="tokens">{count(categories[key])}</span>
      <span class="share">{share(categories[key], window)}</span>
    </>
  );
  if (!heaviest.length) return <div class="row leaf">{cells}</div>;
  return (
    <details>
      <summary class="row">{cells}</summary>
      <ul>
        {heaviest.map((item, place) => (
          <li class="row item" key={place}>
            <span class="label" title={item.label}>
              {item.label}
            </span>
            <span class="tokens">{count(item.tokens)}</span>
            <span class="share">{share(item.tokens, window)}</span>
          </li>
        ))}
      </ul>
    </details>
  );
}
