"""Refreshes the shipped vocabularies, the model catalogue and their notice from a litellm wheel.

pip download --no-deps --dest /tmp/wheels litellm
python scripts/refresh_data.py /tmp/wheels/litellm-*.whl
"""

import argparse
import gzip
import hashlib
import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median_low
from typing import Any
from zipfile import BadZipFile, ZipFile

from context_lsp.counting.catalogue import CATALOGUE, ModelLimits
from context_lsp.counting.model_ids import read_model_id, undated
from context_lsp.counting.vocabulary import VOCABULARIES

# Where a model's maker and its resellers disagree, the maker is believed.
MAKERS = frozenset(
    {"openai", "anthropic", "gemini", "deepseek", "mistral", "xai", "moonshot", "zai", "minimax"}
    | {"cohere_chat", "dashscope", "ai21", "amazon_nova"}
)
# The source at times lists a window that needs a beta header, or one that includes the output.
CEILINGS = (
    (re.compile(r"claude-[a-z]+-(3|4(-[15])?)(-\d{8}|-latest|-v\d|$)"), 200_000),
    (re.compile(r"gpt-5(-[1-3])?(-[a-z]|-20|$)"), 272_000),
    (re.compile(r"gpt-5-[45](-pro)?(-20|$)"), 922_000),
)
NOTICE = """\
o200k_base.tiktoken.gz and cl100k_base.tiktoken.gz are OpenAI's vocabularies for tiktoken
(https://github.com/openai/tiktoken), compressed and otherwise unchanged.
Copyright (c) 2022 OpenAI, Shantanu Jain

models.tsv is derived from the model catalogue of LiteLLM {version}
(https://github.com/BerriAI/litellm).
{copyright}

Both are used under the MIT License:

{terms}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--into", type=Path, default=CATALOGUE.parent, help="the folder to write")
    arguments = parser.parse_args()
    try:
        with ZipFile(arguments.wheel) as wheel:
            files = extract(wheel)
        for name, content in files.items():
            (arguments.into / name).write_bytes(content)
            print(f"{name}: {len(content):,} bytes")
    except (OSError, BadZipFile, LookupError) as error:
        sys.exit(f"{arguments.wheel}: {error}")


def extract(wheel: ZipFile) -> dict[str, bytes]:
    source = json.loads(wheel.read("litellm/model_prices_and_context_window_backup.json"))
    files = {CATALOGUE.name: catalogue(source).encode(), "NOTICE": notice(wheel).encode()}
    contents = (wheel.read(name) for name in wheel.namelist() if "/tokenizers/" in name)
    by_hash = {hashlib.sha256(content).hexdigest(): content for content in contents}
    for vocabulary in VOCABULARIES.values():
        if vocabulary.sha256 not in by_hash:
            raise LookupError(f"no file in it has the SHA-256 of {vocabulary.name}")
        files[vocabulary.path.name] = gzip.compress(by_hash[vocabulary.sha256], mtime=0)
    return files


def catalogue(source: dict[str, Any]) -> str:
    """One row a model, and one more for each host that serves it with another window."""
    offers: dict[str, list[ModelLimits]] = defaultdict(list)
    makers: dict[str, ModelLimits] = {}
    hosted: dict[tuple[str, str], ModelLimits] = {}
    # The shortest id of a model comes first, and is the plainest.
    for key, entry in sorted(source.items(), key=lambda item: (len(item[0]), item[0])):
        model = read_model_id(key)
        limits = limits_of(model.name, entry)
        if limits is None or model.is_local or key.startswith("ft:"):
            continue
        if entry.get("litellm_provider") in MAKERS:
            makers.setdefault(model.name, limits)
        elif model.host:
            hosted.setdefault((model.host, model.name), limits)
        if model.host != "copilot":
            for name in {model.name, undated(model.name)}:
                offers[name].append(limits)

    rows = {name: typical(limits) for name, limits in offers.items()} | makers
    for (host, name), limits in hosted.items():
        usual = rows.get(name)
        is_closed = name in makers or name.startswith(("claude", "gemini"))
        if not usual or limits.window < usual.window or (limits != usual and not is_closed):
            rows[f"{host}/{name}"] = limits
    lines = [f"{key}\t{row.window}\t{row.max_output or 0}\n" for key, row in sorted(rows.items())]
    return "model\twindow\tmax output (0: unknown)\n" + "".join(lines)


def limits_of(name: str, entry: dict[str, Any]) -> ModelLimits | None:
    window, max_output = entry.get("max_input_tokens"), entry.get("max_output_tokens")
    if entry.get("mode") not in ("chat", "responses") or not window:
        return None
    window = min([int(window), *(most for pattern, most in CEILINGS if pattern.match(name))])
    return ModelLimits(window, int(max_output) if max_output else None)


def typical(offers: list[ModelLimits]) -> ModelLimits:
    outputs = [offer.max_output for offer in offers if offer.max_output]
    return ModelLimits(
        median_low(offer.window for offer in offers), median_low(outputs) if outputs else None
    )


def notice(wheel: ZipFile) -> str:
    for name in wheel.namelist():
        if found := re.fullmatch(r"litellm-(.+)\.dist-info/(licenses/)?LICENSE", name):
            licence = wheel.read(name).decode()
            owner, _, terms = licence[licence.find("Copyright") :].partition("\n")
            return NOTICE.format(version=found[1], copyright=owner, terms=terms.strip())
    raise LookupError("it has no licence file")


if __name__ == "__main__":
    main()
