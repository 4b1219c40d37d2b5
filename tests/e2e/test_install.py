"""Installed outside the checkout, it works with no network."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from benchmarks.stdio import Connection
from tests.support.agents import Claude
from tests.support.offline import offline
from tests.support.scripted import Scripted, call, read
from tests.support.talk import user

ROOT = Path(__file__).parents[2]
NO_NETWORK = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("There is no network.")
sys.addaudithook(refuse)
"""


def from_a_wheel(folder):
    build = [sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT]
    subprocess.run(build, check=True, capture_output=True)
    return next(folder.glob("dist/*.whl"))


def from_git(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [from_a_wheel, from_git])
def test_all_of_it_is_installed(tmp_path, home, source, monkeypatch):
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / "bin"
    subprocess.run([scripts / "pip", "install", "--quiet", source(tmp_path)], check=True)
    (tmp_path / "sitecustomize.py").write_text(NO_NETWORK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    lookup = [scripts / "python", "-c", "import socket; socket.getaddrinfo('localhost', 1)"]
    assert b"no network" in subprocess.run(lookup, capture_output=True, check=False).stderr

    shutil.copy(ROOT / "examples" / "conversation.json", tmp_path)
    shown = subprocess.check_output(
        [scripts / "context-lsp", "show", "conversation.json", "--json"]
    )
    assert json.loads(shown)["used"] > 1000
    with Connection(home, [scripts / "context-lsp", "serve"]) as server:
        assert server("measure", model="gpt-4o", body={"messages": [user("Hi")]})["used"] == 8

    with offline(), Scripted() as scripted:
        claude = Claude(tmp_path / "claude", scripted.url)
        claude.env["PATH"] = claude.env["PATH"].replace(f"{Path(sys.executable).parent}:", "")
        claude.run(scripts / "context-lsp", "install", "claude")
        scripted.play(*map(read, claude.files(4)))
        claude.ask("Read these.")
        claude.ask("/compact", resume=True)
        scripted.play(
            call("mcp__plugin_context-lsp_context__context_recall", {"query": "part0 line7"})
        )
        claude.ask("Look it up.", resume=True)
    assert not scripted.of_kind("summary")
    assert ["part0 line7:" in turn.text for turn in scripted.turns[-2:]] == [False, True]
    assert b"compactions" in subprocess.check_output(
        [scripts / "context-lsp", "statusline"], input=b"{}"
    )
