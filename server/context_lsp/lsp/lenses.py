"""Code lenses that price an instruction file, and each of its top-level sections."""

import asyncio
from pathlib import PurePath

from lsprotocol import types
from pygls.workspace import TextDocument

from context_lsp.sessions import workspace


async def lenses_for(
    document: TextDocument, current: tuple[str, int] | None
) -> list[types.CodeLens]:
    """`current` is the model and window of the session that was last at work."""
    model, window = current or workspace.REFERENCE
    if not workspace.is_instruction_file(PurePath(document.path)):
        return []
    prices = await asyncio.to_thread(workspace.price_sections, document.source, model)
    lenses = []
    for price in prices:
        share = 100 * price.tokens / window
        percent = "<0.1%" if 0 < share < 0.05 else f"{share:.1f}%"
        title = f"{price.tokens:,} token{'' if price.tokens == 1 else 's'} · {percent}"
        if price is prices[0]:
            title = f"Whole file: {title} of {model}'s window"
        start = types.Position(price.line, 0)
        lenses.append(types.CodeLens(types.Range(start, start), types.Command(title, "")))
    return lenses
