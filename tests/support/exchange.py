"""Replaying a recorded exchange with the server, which may since have added keys to its answers."""

import json

from benchmarks.stdio import RequestError

# The server makes these up, so later steps must use the new ones.
HANDLES = ("sessionId", "prepareId", "previewId")


def replay(server, steps):
    """A step has `method` and `params`, and either `result` or `error`."""
    handles = {}
    for number, step in enumerate(steps, 1):
        outcome = outcome_of(server, step["method"], renamed(step["params"], handles))
        for key in HANDLES:
            if key in (step.get("result") or {}) and key in outcome.get("result", {}):
                handles[key, step["result"][key]] = outcome["result"][key]
        expected = {key: renamed(step[key], handles) for key in ("result", "error") if key in step}
        assert as_far_as(expected, outcome) == expected, f"step {number}, {step['method']}"


def outcome_of(server, method, params):
    try:
        return {"result": server.request(method, **params)}
    except RequestError as error:
        return {"error": {"code": error.code, "reason": error.reason}}


def renamed(value, handles, key=None):
    if isinstance(value, dict):
        return {name: renamed(each, handles, name) for name, each in value.items()}
    if isinstance(value, list):
        return [renamed(each, handles) for each in value]
    return handles.get(("sessionId" if key in ("parentId", "forkOf") else key, value), value)


def as_far_as(expected, actual):
    """`actual`, without the keys that `expected` lacks. A type such as "<str>" stands for any."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: as_far_as(expected[key], actual[key]) for key in expected if key in actual}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return [as_far_as(*two) for two in zip(expected, actual, strict=True)]
    return expected if expected == any_like(actual) else actual


def any_like(value):
    return f"<{type(value).__name__}>"


def read_steps(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
