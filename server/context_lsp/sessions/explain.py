"""`context/explain`: gathering what a session holds, for `analysis` to judge."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from context_lsp.analysis import findings, groups
from context_lsp.analysis.findings import Bar, InstructionUse, ServerUse
from context_lsp.analysis.growth import Outline, turns_of
from context_lsp.analysis.reads import spellings
from context_lsp.analysis.spending import cache_findings, totals_of
from context_lsp.core.view import Item
from context_lsp.protocol.explain import Explanation, HiddenItem
from context_lsp.protocol.results import Breakdown, Category
from context_lsp.sessions.conversation import Conversation, shown
from context_lsp.sessions.gauge import breakdown_of, hidden_tokens


def explain(conversation: Conversation) -> Explanation:
    breakdown, size = breakdown_of(conversation), conversation.size()
    state, renderer, slope = conversation.state, conversation.renderer, size.scale.slope
    items, messages = shown(conversation.items()), breakdown.categories.messages
    counted = size.estimate - size.counted.fixed
    pieces = groups.pieces_of(items, renderer.counter, counted, slope, messages)
    uses = groups.file_uses(pieces, state.setup.folder or "")

    outlines = _outlines(conversation, items)
    calls = state.calls if state.setup.has_every_call else []
    checkpoints = [state.checkpoints[number] for number in state.standing]
    start = size.scale.up(size.counted.fixed)
    turns = turns_of(outlines, state.calls, checkpoints, slope, start, breakdown.used)

    called = {name for outline in outlines for name in outline.tools}
    hidden, guessed_files = _hidden(conversation, breakdown, called)
    files = [*_instruction_files(conversation, items, slope), *guessed_files]
    # Before the first reply, no tool has had its chance.
    servers = _servers(conversation, slope) if any(each.is_reply for each in outlines) else []
    bar = Bar(breakdown.used, breakdown.window)
    found = [
        *findings.result_findings(pieces, uses, bar),
        *findings.unused_servers(servers, called, bar),
        *findings.instruction_findings(files, bar),
        *cache_findings(calls, checkpoints, turns, by_agent=bool(state.setup.agent)),
    ]
    return Explanation(
        by_kind=groups.by_kind(pieces),
        by_tool=groups.by_tool(pieces),
        by_file=groups.by_file(uses),
        turns=turns,
        usage=totals_of(calls),
        findings=sorted(found, key=lambda finding: -finding.tokens),
        hidden=hidden or None,
        breakdown=breakdown,
    )


def _outlines(conversation: Conversation, items: list[Item]) -> list[Outline]:
    """Of every entry, compacted or not. Each is read once."""
    state, counter, known = conversation.state, conversation.renderer.counter, conversation.outlines
    for item in items:
        if item.entry_id and item.entry_id not in known and not item.masked:
            known[item.entry_id] = Outline.of(item.entry_id, item.message, item.weight)
    weights = state.weights.get(counter.key, {})
    for entry in conversation.entries([each for each in state.ids if each not in known]):
        weight = weights.get(entry.id) or counter.weigh(entry.message)
        known[entry.id] = Outline.of(entry.id, entry.message, weight)
    return [known[entry_id] for entry_id in state.ids]


def _instruction_files(
    conversation: Conversation, items: list[Item], slope: float
) -> Iterator[InstructionUse]:
    renderer, folder = conversation.renderer, conversation.state.setup.folder or ""
    places = [(None, renderer.instruction_files)] + [
        (item.entry_id, renderer.spans_in(item.message)) for item in items if item.entry_id
    ]
    for entry_id, spans in places:
        for span, tokens in spans:
            if span.kind == "instructions":
                name = spellings([span.name], folder)[span.name]
                yield InstructionUse(name, span.text, int(tokens * slope), entry_id)


def _servers(conversation: Conversation, slope: float) -> list[ServerUse]:
    tools: dict[str, dict[str, int]] = {}
    for function, tokens in conversation.renderer.functions:
        if function.server is not None:
            tools.setdefault(function.server, {})[function.name] = tokens
    return [ServerUse(name, own, int(sum(own.values()) * slope)) for name, own in tools.items()]


def _hidden(
    conversation: Conversation, breakdown: Breakdown, called: Collection[str]
) -> tuple[list[HiddenItem], list[InstructionUse]]:
    """What a log lacks, estimated from its folder as that is now. No server is started."""
    from context_lsp.workspace import agents, discovery

    setup, unknown = conversation.state.setup, breakdown.unknown or ()
    prompt, tools = hidden_tokens(conversation, conversation.size())
    items, files = [], []

    def add(category: Category, label: str, tokens: int | None) -> None:
        if tokens is None or tokens > 0:
            items.append(HiddenItem(category=category, label=label, tokens=tokens))

    agent = agents.agent_named(setup.agent or "")
    if unknown and agent and setup.folder and os.path.isdir(setup.folder):  # noqa: PTH112
        counter = conversation.renderer.counter
        found, servers = discovery.survey(Path(setup.folder).resolve(), agent, counter, False)
        if "instructions" in unknown:
            for file in found.always:
                add("instructions", file.name, file.tokens)
                files.append(InstructionUse(file.name, file.text, file.tokens, estimated=True))
            skills = sum(skill.tokens for skill in found.skills)
            add("systemPrompt", f"Skills' descriptions ({len(found.skills)})", skills)
        if "mcpTools" in unknown:
            for name in dict.fromkeys(server.name for server in servers if server.launch):
                is_called = any(name.lower() in tool.lower() for tool in called)
                add("mcpTools", f"MCP server {name}{'' if is_called else ', never called'}", None)
    rest = prompt - sum(item.tokens or 0 for item in items)
    add("systemTools", "Tools, by the agent's own count", tools)
    add("systemPrompt", "The agent's own prompt, tools or reasoning", rest)
    return items, files
