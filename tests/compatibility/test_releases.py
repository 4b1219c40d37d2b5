"""What each released version offered still works, and what it stored still opens."""

import json
import shutil
from pathlib import Path

import pytest

from benchmarks.stdio import Connection
from tests.compatibility.commands import offered_options, outcomes
from tests.compatibility.record import lay_out
from tests.support.editor import check_prepared
from tests.support.exchange import as_far_as, read_steps, replay
from tests.support.talk import text_in, turns

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/exchange.jsonl"))
for_each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def test_there_is_a_release_to_test():
    assert RELEASES


@for_each_release
def test_its_exchange_gets_the_same_answers(release, home, tmp_path):
    lay_out(tmp_path)
    with Connection(home, cwd=tmp_path) as server:
        replay(server, read_steps(release / "exchange.jsonl"))


@for_each_release
def test_its_store_opens_whole_and_its_sessions_go_on(release, home):
    shutil.copytree(release / "home", home)
    with Connection(home) as server:
        replay(server, read_steps(release / "contents.jsonl"))
        tides = [each for each in server("list")["sessions"] if "Tides" in each["title"]]
        assert len(tides) == 2
        for session in ({"sessionId": each["sessionId"]} for each in tides):
            assert server("recall", **session, query="zebra")["ids"] == [4]
            server("append", **session, messages=turns(4, start=20))
            assert server("compact", **session)["checkpoint"]["number"] > 2
            check_prepared("openai-chat", prepared := server("prepare", **session))
            for kept in ("Never touch prod.", "Agreed.", "Mend the export", "Ship on Friday."):
                assert kept in text_in(prepared["body"])


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
def test_its_commands_take_the_same_options_and_print_the_same_fields(release, tmp_path):
    offered = offered_options()
    for command, options in json.loads((release / "options.json").read_text()).items():
        assert set(options) <= set(offered[command]), command
    lay_out(tmp_path)
    steps = read_steps(release / "commands.jsonl")
    commands = [step.pop("arguments") for step in steps]
    for command, step, outcome in zip(commands, steps, outcomes(commands, tmp_path), strict=True):
        assert as_far_as(step, outcome) == step, command
