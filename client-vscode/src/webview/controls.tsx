import type { JSX } from "preact";
import type { Action, BUTTONS } from "../view/messages";

const editor = acquireVsCodeApi();

export function send(action: Action): void {
  editor.postMessage(action);
}

export function Icon({ name }: { name: string }): JSX.Element {
  return <span class={`codicon codicon-${name}`} aria-hidden="true" />;
}

interface ButtonProps {
  command: (typeof BUTTONS)[number];
  label: string;
  primary?: boolean;
}

export function Button({ command, label, primary }: ButtonProps): JSX.Element {
  const onClick = (): void => {
    send({ kind: "run", command });
  };
  return (
    <button class={primary ? "button primary" : "button"} onClick={onClick}>
      {label}
    </button>
  );
}
