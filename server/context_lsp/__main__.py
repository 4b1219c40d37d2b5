"""The `context-lsp` program."""

import sys


def main() -> None:
    # An editor waits for the server to start, so it loads nothing that only the commands need.
    if sys.argv[1:2] == ["serve"] and not {"-h", "--help"} & set(sys.argv):
        from context_lsp.lsp.server import serve

        serve(sys.argv[2:])
    else:
        from context_lsp.cli.program import program

        program(prog_name="context-lsp")


if __name__ == "__main__":
    main()
