from scripts.generate_types import TARGET, generate


def test_the_typescript_types_match_the_servers():
    assert TARGET.read_text(encoding="utf-8") == generate(), "run scripts/generate_types.py"


def test_null_is_typed_only_where_it_means_something():
    types = generate()
    assert "  keepTurns?: number | null;" in types
    assert "  checkpoint: Checkpoint | null;" in types
    assert "  previewId?: string;" in types
