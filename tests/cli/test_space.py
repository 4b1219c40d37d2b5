"""The store stays in proportion to what it holds, and gives space back."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.stdio import Connection
from benchmarks.store import conversation_and_store, size_of
from tests.support.talk import turns, user
from tests.support.terminal import run, run_json

FIRST_RELEASE = Path(__file__).parents[1] / "compatibility" / "1" / "home"
SECRET = "the launch code is 8675309"


def stored(home, *titles):
    with Connection(home) as server:
        body = {"messages": [user(SECRET), *turns(100, 2000)]}
        return [server("create", model="gpt-4.1", title=t, body=body)["sessionId"] for t in titles]


def listed():
    return {each["sessionId"] for each in run_json("sessions")["sessions"]}


@pytest.mark.parametrize("begun_by", [None, FIRST_RELEASE])
def test_delete_gives_the_space_back_and_leaves_no_text(home, begun_by):
    if begun_by:
        shutil.copytree(begun_by, home)
    others, sessions = listed(), stored(home, "One", "Two")
    run("recall", sessions[0], "launch")
    assert size_of(home) > 2_000_000
    assert run_json("delete", *sessions) == {"deleted": sessions}
    assert listed() == others
    assert size_of(home) < 200_000
    assert not any(SECRET.encode() in path.read_bytes() for path in home.rglob("*.*"))


def test_one_unknown_id_deletes_nothing(home):
    [session] = stored(home, "One")
    assert "s000000000000" in run("delete", session, "s000000000000", status=1).stderr
    assert listed() == {session}


def test_prune_deletes_old_sessions_and_what_a_dead_import_left(home):
    assert "0 sessions" in run("prune").stdout
    old, new, abandoned = stored(home, "Old", "New", "Half imported")
    with closing(sqlite3.connect(home / "sessions.db")) as database, database:
        aged = "json_set(listing, '$.updatedAt', '2020-01-01T00:00:00.000Z')"
        database.execute(f"UPDATE sessions SET listing = {aged} WHERE id = ?", (old,))
        database.execute("UPDATE sessions SET seq = 0, listing = 1e9 WHERE id = ?", (abandoned,))
    before = size_of(home)
    assert run_json("prune", "--dry-run") == {"wouldDelete": [old]}
    assert "Old" in run("prune").stdout
    assert listed() == {new}
    assert size_of(home) < before * 0.4
    assert run_json("prune", "--older-than", 0) == {"deleted": [new]}


@pytest.mark.parametrize(("strategy", "checkpoints"), [("chain", 300), ("window", 250)])
def test_many_checkpoints_take_at_most_four_times_the_conversation(home, strategy, checkpoints):
    conversation, store = conversation_and_store(home, strategy, checkpoints)
    assert store <= 4 * conversation
