from tests.support.talk import text_in, turns, user


async def test_a_field_that_is_not_known_is_named_once_at_a_compaction(editor):
    messages = [each | {"hologram": f"beam {n}"} for n, each in enumerate(turns(4))]
    chat = await editor.session(*messages, *turns(12, start=4), user("Go on"))
    await chat.compact(targetTokens=1500)
    assert text_in(await chat.body()).count("hologram") == 1
