import json

from lsprotocol import types

from tests.support.talk import filler
from tests.workspace.test_workspace import launch, write


async def lenses(editor, path):
    params = types.CodeLensParams(types.TextDocumentIdentifier(path.as_uri()))
    found = await editor.text_document_code_lens_async(params)
    return [(lens.range.start.line, lens.command) for lens in found]


async def test_imports_count_in_the_file_and_in_their_section(editor, tmp_path):
    await editor.session(window=10_000)
    files = {
        ".claude/CLAUDE.md": "# One\n@../docs/a.md\n# Two\n@../../secret.md",
        "docs/a.md": f"{filler(300)} @b.md",
        "docs/b.md": filler(200),
    }
    write(tmp_path / "repo", files)
    write(tmp_path, {"secret.md": filler(4000)})
    found = await lenses(editor, tmp_path / "repo/.claude/CLAUDE.md")
    whole, one, two = (command.title for _, command in found)
    imported = int(whole.rpartition(" · ")[2].removesuffix(" from imports"))
    assert 500 <= imported < 520 and int(whole.split()[2]) > imported
    assert one.endswith(f"{imported} from imports") and "imports" not in two


async def test_rules_have_lenses_at_any_depth(editor, tmp_path):
    rules = [".claude/rules/sub/r.md", ".cursor/rules/a/b.mdc", "AGENTS.override.md"]
    write(tmp_path, dict.fromkeys(rules, "Use tabs."))
    for name in rules:
        [(_, command)] = await lenses(editor, tmp_path / name)
        assert command.title.startswith("Whole file: 3 tokens")


async def test_a_servers_lens_starts_nothing_and_shows_the_price_once_it_is_known(editor, tmp_path):
    config = tmp_path / ".vscode" / "mcp.json"

    def save(mark):
        servers = f'"one": {json.dumps(launch(mark))},\n"two": {{"url": "u"}}'
        write(tmp_path, {".vscode/mcp.json": f'// mine\n{{"servers": {{\n{servers}}}}}'})

    save("mark")
    (line, one), (next_line, _) = await lenses(editor, config)
    assert (line, next_line, one.title) == (2, 3, "Price its tools")
    assert one.command == "contextLsp.priceServer" and not (tmp_path / "mark").exists()
    [asked] = one.arguments
    found = await editor.call(
        "discover", root=asked["root"], startServers=[asked["server"]], model=asked["model"]
    )
    priced, unpriced = (command.title for _, command in await lenses(editor, config))
    assert priced.startswith(f"{found['mcpServers'][0]['tokens']} tokens · ")
    assert (priced.endswith(" · 1 tool"), unpriced) == (True, "Price its tools")
    save("changed")
    assert (await lenses(editor, config))[0][1].title == "Price its tools"
