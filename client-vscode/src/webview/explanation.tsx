// What is worth doing about the conversation's size, and how it came to be that size.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { UsageTotals } from "../protocol";
import type { SessionState } from "../view/messages";
import { amount, count } from "../wording";
import { Icon } from "./controls";
import { goTo } from "./position";

const HEIGHT = 48;
// So that the bars of a short conversation are not as wide as the view.
const FEWEST_BARS = 12;

export function Findings({ explanation: { findings } }: SessionState): JSX.Element | null {
  if (!findings.length) return null;
  return (
    <section id="findings" aria-labelledby="findings-title">
      <h2 id="findings-title" class="heading">
        Findings
      </h2>
      <ul>
        {findings.map(({ message, ids }) => {
          const show = (): void => {
            goTo(ids, "this finding");
          };
          return (
            <li class="notice" key={message}>
              <Icon name="lightbulb" />
              <span>
                {message.split(/(?<=\/)/).flatMap((piece) => [piece, <wbr />])}{" "}
                {ids.length > 0 && (
                  <button class="link" onClick={show}>
                    {ids.length > 1 ? `Show ${count(ids.length)} messages` : "Show message"}
                  </button>
                )}
              </span>
            </li>
          );
        })}
      </ul>
    </section>
  );
}

export function Growth({ explanation: { turns, usage } }: SessionState): JSX.Element | null {
  const [chosen, choose] = useState(Infinity);
  const place = Math.min(chosen, turns.length - 1);
  const turn = turns[place];
  if (!turn || (turns.length < 2 && !usage)) return null;
  const top = Math.max(1, ...turns.map(({ tokens, peak }) => peak ?? tokens));
  const said = `Turn ${place + 1}: ${amount(turn.tokens, "token")}${turn.compacted ? ", compacted" : ""}`;
  const onKeyDown = (event: KeyboardEvent): void => {
    const moves = {
      ArrowLeft: Math.max(0, place - 1),
      ArrowRight: place + 1,
      Home: 0,
      End: Infinity,
    };
    if (event.key in moves) choose(moves[event.key as keyof typeof moves]);
    else if (event.key === "Enter") goTo([turn.firstId]);
    else return;
    event.preventDefault();
  };
  const bar = (index: number, tokens: number, kind: string): JSX.Element => {
    const height = Math.max(1, (HEIGHT * tokens) / top);
    return <rect class={kind} x={index + 0.08} width={0.84} y={HEIGHT - height} height={height} />;
  };
  return (
    <section id="growth" aria-labelledby="growth-title">
      <h2 id="growth-title" class="heading">
        Growth by turn
      </h2>
      <div
        class="chart"
        role="slider"
        tabIndex={0}
        aria-label="Turn. Enter goes to it"
        aria-valuemin={1}
        aria-valuemax={turns.length}
        aria-valuenow={place + 1}
        aria-valuetext={`${said}. ${turn.label}`}
        onKeyDown={onKeyDown}
      >
        <svg
          viewBox={`0 0 ${Math.max(FEWEST_BARS, turns.length)} ${HEIGHT}`}
          preserveAspectRatio="none"
        >
          {turns.map(({ firstId, tokens, peak, compacted }, index) => {
            const point = (): void => {
              choose(index);
            };
            const go = (): void => {
              goTo([firstId]);
            };
            return (
              <g
                key={firstId}
                class={index === place ? "chosen" : ""}
                onMouseEnter={point}
                onClick={go}
              >
                {bar(index, top, "reach")}
                {peak && bar(index, peak, "peak")}
                {bar(index, tokens, compacted ? "compacted" : "turn")}
              </g>
            );
          })}
        </svg>
      </div>
      <p class="caption">{said}</p>
      <p class="caption quiet label">{turn.label}</p>
      {usage && <p class="caption quiet">{spending(usage)}</p>}
    </section>
  );
}

function spending({ calls, input, cacheRead, cost }: UsageTotals): string {
  const facts = [
    amount(calls, "model call"),
    cacheRead !== undefined && input && `${Math.floor((100 * cacheRead) / input)}% from the cache`,
    cost !== undefined && `${cost < 0.005 ? "under $0.01" : `$${cost.toFixed(2)}`} at list prices`,
  ];
  return facts.filter(Boolean).join(" · ");
}
