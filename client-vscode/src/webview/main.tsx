import "@vscode/codicons/dist/codicon.css";
import "./main.css";
import { type JSX, render } from "preact";
import type { ViewState } from "../view/messages";
import { Button, send } from "./controls";
import { Timeline } from "./timeline";
import { Usage } from "./usage";

function View({ server, session }: ViewState): JSX.Element {
  if (session) {
    return (
      <div key={session.sessionId}>
        <Usage {...session} />
        <Timeline {...session} />
      </div>
    );
  }
  if (server === "starting") return <p class="welcome">Starting the server…</p>;
  if (server === "missing") {
    return (
      <div class="welcome">
        <p>The server that counts and compacts is not installed. It needs Python 3.11 or later.</p>
        <Button command="installServer" label="Install Server" primary />
      </div>
    );
  }
  if (server === "stopped") {
    return (
      <div class="welcome">
        <p>The server is not running. Your conversations are safe on disk.</p>
        <Button command="restartServer" label="Restart Server" primary />
      </div>
    );
  }
  return (
    <div class="welcome">
      <p>Chat with @context for a conversation that never runs out of room.</p>
      <Button command="openChat" label="Start a Chat" primary />
      <p>Or see what fills the window of Claude Code, Codex, Copilot CLI or Gemini CLI.</p>
      <Button command="followAgent" label="Follow Agent Session" />
      <Button command="openTranscript" label="Open Transcript" />
    </div>
  );
}

window.addEventListener("message", ({ data }: MessageEvent<ViewState>) => {
  render(<View {...data} />, document.querySelector("main") ?? document.body);
});
send({ kind: "ready" });
