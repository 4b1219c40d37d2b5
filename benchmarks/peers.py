"""The counters that people use today."""

import os
from typing import Any

# Otherwise it fetches its catalogue when it is imported.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import litellm
from langchain_core.messages.utils import count_tokens_approximately


def litellm_count(model: str, body: dict[str, Any]) -> int:
    return litellm.token_counter(model=model, messages=body["messages"], tools=body.get("tools"))


def langchain_count(model: str, body: dict[str, Any]) -> int:
    return count_tokens_approximately(body["messages"], tools=body.get("tools"))
