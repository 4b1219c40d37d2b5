import json

from tests.support.terminal import run_json


def test_a_real_server_is_priced_only_when_it_is_named(programs, tmp_path):
    program = programs / "mcp" / "node_modules" / ".bin" / "mcp-server-filesystem"
    config = {"mcpServers": {"files": {"command": str(program), "args": ["${workspaceFolder}"]}}}
    (tmp_path / ".mcp.json").write_text(json.dumps(config))
    assert "tools" not in run_json("workspace", tmp_path)["mcpServers"][0]
    [server] = run_json("workspace", tmp_path, "--start", "files")["mcpServers"]
    print(f"{len(server['tools'])} tools take {server['tokens']} tokens")
    assert "read_text_file" in [tool["name"] for tool in server["tools"]]
    assert 1000 < server["tokens"] < 2000
