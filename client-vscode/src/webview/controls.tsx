import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import type { Arguments, Command } from "../view/messages";
import { recalled, remember, run } from "./editor";

export function Icon({ name }: { name: string }): JSX.Element {
  return <span class={`codicon codicon-${name}`} aria-hidden="true" />;
}

interface ButtonProps {
  command: Command;
  args?: Arguments;
  label: string;
  look?: "button" | "button primary" | "link";
}

export function Button({ command, args = [], label, look = "button" }: ButtonProps): JSX.Element {
  const onClick = ({ detail }: MouseEvent): void => {
    // By the second click of a double click, Undo may stand for another checkpoint.
    if (detail < 2) run(command, ...args);
  };
  return (
    <button class={look} onClick={onClick}>
      {label}
    </button>
  );
}

interface FoldProps {
  name: string;
  summary: ComponentChildren;
  children: ComponentChildren;
  startsOpen?: boolean;
}

/** It stays open, or shut, when the view is hidden and when the ring moves on. */
export function Fold({ name, summary, children, startsOpen = false }: FoldProps): JSX.Element {
  const [isOpen, setOpen] = useState(recalled().open?.[name] ?? startsOpen);
  const onToggle = ({ currentTarget }: Event): void => {
    const { open } = currentTarget as HTMLDetailsElement;
    setOpen(open);
    remember({ open: { ...recalled().open, [name]: open } });
  };
  return (
    <details open={isOpen} onToggle={onToggle}>
      <summary class="row">
        <Icon name="chevron-right" />
        {summary}
      </summary>
      {children}
    </details>
  );
}
