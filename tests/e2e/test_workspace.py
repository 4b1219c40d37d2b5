"""`workspace` lists the instruction files and skills that are in each real agent's request."""

import json
import re

import pytest

from tests.support.agents import AGENTS
from tests.workspace.test_workspace import write

USUAL = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
SKILL_FOLDERS = (".claude", ".codex", ".gemini", ".agents")
# Each file holds its own number, by which it is known in a request.
MARK = re.compile(r"mark\d+x")


@pytest.mark.parametrize("name", AGENTS)
def test_the_listed_files_are_those_in_the_request(scripted, make_agent, name):
    agent = make_agent(name)
    repo, home = agent.folder, agent.home
    agent.folder = repo / "pkg"
    agent.env["PWD"] = str(agent.folder)
    folders = (repo.parent, repo, repo / "pkg", repo / "pkg/deep")
    paths = [folder / each for folder in folders for each in USUAL]
    paths += [repo / each for each in ("CLAUDE.local.md", ".claude/rules/sub/r.md", "pkg/more.md")]
    paths += [repo / "pkg/AGENTS.override.md", repo / "far.md"]
    paths += [
        home / each for each in (".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md")
    ]
    paths += [home / ".claude/projects" / re.sub(r"\W|_", "-", str(repo)) / "memory/MEMORY.md"]
    files = dict.fromkeys(paths, "MARK, and @more.md and @../far.md")
    files[repo / ".claude/rules/some.md"] = "---\npaths: src/**\n---\nMARK"
    for folder in (home, repo, repo / "pkg"):
        for each in SKILL_FOLDERS:
            path = folder / each / f"skills/s{len(files)}/SKILL.md"
            files[path] = "---\nname: MARK\ndescription: MARK\n---"
    for number, (path, text) in enumerate(files.items()):
        write(repo, {path: text.replace("MARK", f"mark{number}x")})

    agent.ask("Hello")
    found = json.loads(agent.run("context-lsp", "workspace", "--agent", name, "--json").stdout)
    listed = MARK.findall(
        " ".join(each["text"] for each in found["instructions"] + found["skills"])
    )
    sent = json.dumps(scripted.turns[-1].body)
    assert set(listed) == set(MARK.findall(sent)) and len(found["instructions"]) >= 3

    request = home / "request.json"
    request.write_text(sent)
    shown = agent.run("context-lsp", "show", request, "--detail", "--json", "--model", "gpt-4o")
    items = json.loads(shown.stdout)["items"]
    # Codex joins a project's files, and Gemini CLI writes an import into the file that has it.
    counted = [item["label"] for item in items if item["category"] == "instructions"]
    assert len(counted) == {"codex": 2, "gemini": 3}.get(name, len(found["instructions"]))
