import json
import subprocess
import sys

PROGRAM = (sys.executable, "-m", "context_lsp")


def run(*arguments, status=0, **options):
    done = subprocess.run(
        [*PROGRAM, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)
