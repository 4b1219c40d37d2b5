"""The real coding agents, each with a scratch home, a clean environment and a dummy key.

As a program, it sets one up and prints its folder, environment and commands as JSON:
`python -m tests.support.agents NAME FOLDER URL`.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.offline import is_offline

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "context-lsp-e2e"
KEY = "sk-dummy-0123456789abcdef"


class Agent:
    """`root` gets the agent's `home` and its project `folder`. `url` is its provider."""

    name: str
    instructions: str
    # The arguments before a first prompt, and before one that carries on.
    first: tuple
    again: tuple

    def __init__(self, root, url):
        self.home, self.folder = Path(root) / "user", Path(root) / "project"
        for folder in (self.home / "tmp", self.folder):
            folder.mkdir(parents=True, exist_ok=True)
        programs = [CACHE / "agents/node_modules/.bin", Path(sys.executable).parent]
        programs += [Path(shutil.which("node")).parent, "/usr/bin", "/bin"]
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "PATH": os.pathsep.join(map(str, programs)),
            "PWD": str(self.folder),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
            "CONTEXT_LSP_HOME": os.environ.get("CONTEXT_LSP_HOME", str(Path(root) / "home")),
        }
        subprocess.run(["git", "init", "-q"], cwd=self.folder, env=self.env, check=True)
        self.point_at(url)

    def point_at(self, url):
        """Write the settings afresh, for a provider or a proxy at `url`."""
        raise NotImplementedError

    def ask(self, prompt, *options, resume=False, through=(), **more):
        """Run one prompt to its end. `through` is a command to put before the agent's."""
        start = self.again if resume else self.first
        return self.run(*through, self.name, *start[:-1], *options, start[-1], prompt, **more)

    def run(self, *command, check=True, timeout=300, input=""):
        """Run any command as this agent's user would, in the project."""
        assert is_offline(), "Real agents run only with the `offline` fixture."
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        assert not (check and done.returncode), f"{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
        return done

    def files(self, count, tokens=3000):
        """Make files to read. Line 7 of `part3.txt` opens with `part3 line7:`."""
        words = ["the", "ledger", "keeps", "each", "order", "until", "stock", "and", "price", "fit"]
        paths = [self.folder / f"part{number}.txt" for number in range(count)]
        for path in paths:
            choose = random.Random(path.name).choices
            lines = range(1, tokens // 22 + 1)
            path.write_text(
                "".join(f"{path.stem} line{n}: {' '.join(choose(words, k=13))}\n" for n in lines)
            )
        return paths

    def write(self, path, content):
        """Write text or JSON to a file under the scratch home."""
        path = self.home / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))


class Claude(Agent):
    name, instructions = "claude", "CLAUDE.md"
    first, again = ("-p",), ("-c", "-p")

    def point_at(self, url):
        self.env |= {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }


class Codex(Agent):
    name, instructions = "codex", "AGENTS.md"
    first, again = ("exec", "--"), ("exec", "resume", "--last", "--")

    def point_at(self, url):
        self.env["OPENAI_API_KEY"] = KEY
        self.write(
            ".codex/config.toml",
            'model_provider = "scripted"\n\n[model_providers.scripted]\nname = "Scripted"\n'
            f'base_url = "{url}/v1"\nenv_key = "OPENAI_API_KEY"\n',
        )


class Gemini(Agent):
    name, instructions = "gemini", "GEMINI.md"
    first, again = ("-p",), ("-r", "latest", "-p")

    def point_at(self, url):
        self.env |= {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}
        security = {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}
        self.write(
            ".gemini/settings.json",
            {
                "security": security,
                "model": {"name": "gemini-2.5-pro"},
                "privacy": {"usageStatisticsEnabled": False},
            },
        )


class Opencode(Agent):
    name, instructions = "opencode", "AGENTS.md"
    first, again = ("run", "--"), ("run", "-c", "--")

    def point_at(self, url):
        self.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
            "models": {"gpt-4.1": {}},
        }
        self.write(
            ".config/opencode/opencode.json",
            {"model": "scripted/gpt-4.1", "provider": {"scripted": provider}},
        )


AGENTS = {agent.name: agent for agent in (Claude, Codex, Gemini, Opencode)}

if __name__ == "__main__":
    name, root, url = sys.argv[1:]
    agent = AGENTS[name](root, url)
    commands = {"first": [name, *agent.first], "again": [name, *agent.again]}
    files = list(map(str, agent.files(40)))
    print(json.dumps({"folder": str(agent.folder), "env": agent.env, "files": files} | commands))
