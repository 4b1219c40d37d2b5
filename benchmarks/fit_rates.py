"""Fit the rates of `counting/data/rates.toml` to recorded requests.

Usage: python -m benchmarks.fit_rates USAGE.jsonl [--write]
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linprog

from benchmarks.recordings import Recording, count, read_recordings
from context_lsp.counting import Counter
from context_lsp.counting.rates import TABLE, Rates, family_of, rows

Cell = tuple[str, str]
"""A row of the table, and one of its rates."""

# A count is rounded to whole tokens, so each rate is probed at a size where that vanishes.
PROBE = 1000
# A rate that no recording bears on is pulled to that of the row which its own is like.
PULL = 1e-4
# These correct another rate, and may lower it.
SIGNED = ("tools_with_system", "forced_tool", "named_tool", "parallel")


class Problem:
    """Each recording's count, as a constant plus a weighted sum of the table's free cells."""

    def __init__(self, recordings: Sequence[Recording]) -> None:
        self.cells = [cell for cell, _ in free_cells()]
        self.truth = np.array([recording.tokens for recording in recordings], float)
        self.amounts = np.zeros((len(recordings), len(self.cells)))
        self.constant = np.zeros(len(recordings))
        for index, recording in enumerate(recordings):
            family = family_of(recording.model, recording.format)
            for rate in Rates.__struct_fields__:
                if not (cell := owner(family.name, rate)):
                    continue
                probe = replace(family, rates=Rates(**{rate: PROBE}))
                amount = count(recording, Counter(probe, recording.model, recording.format)) / PROBE
                if cell in self.cells:
                    self.amounts[index, self.cells.index(cell)] = amount
                else:
                    self.constant[index] += amount * rows()[cell[0]][rate]

    def fit(self, chosen: NDArray[np.bool_]) -> NDArray[np.float64]:
        """The values with the least sum of relative errors on the chosen recordings."""
        weights = 1 / self.truth[chosen]
        pulls = self._pulls()
        left = sparse.csr_array(np.vstack([self.amounts[chosen] * weights[:, None], pulls]))
        right = np.concatenate([(self.truth - self.constant)[chosen] * weights, [0] * len(pulls)])
        slack = sparse.eye_array(len(right))
        bounds = [(None if rate in SIGNED else 0, None) for _, rate in self.cells]
        solution = linprog(
            np.concatenate([np.zeros(len(self.cells)), np.ones(2 * len(right))]),
            A_eq=sparse.hstack([left, slack, -slack]),
            b_eq=right,
            bounds=bounds + [(0, None)] * 2 * len(right),
        )
        return np.round(solution.x[: len(self.cells)], 3)

    def predict(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.round(self.constant + self.amounts @ values)

    def _pulls(self) -> NDArray[np.float64]:
        pulls = np.eye(len(self.cells)) * PULL
        for index, (row, rate) in enumerate(self.cells):
            parent = owner(rows()[row]["like"], rate) if "like" in rows()[row] else None
            if parent in self.cells:
                pulls[index, self.cells.index(parent)] = -PULL
        return pulls


def owner(row: str, rate: str) -> Cell | None:
    if rate in rows()[row]:
        return row, rate
    return owner(rows()[row]["like"], rate) if "like" in rows()[row] else None


def free_cells() -> list[tuple[Cell, int]]:
    """The cells on lines without a comment, with their line numbers."""
    found, row = [], ""
    for number, line in enumerate(TABLE.read_text(encoding="utf-8").splitlines()):
        if line.startswith("["):
            row = line.strip("[]")
        elif cell := re.fullmatch(r"(\w+) = -?[\d.]+", line):
            found.append(((row, cell[1]), number))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("usage", type=Path)
    parser.add_argument("--write", action="store_true", help="update the table; else print it")
    arguments = parser.parse_args()
    problem = Problem(read_recordings(arguments.usage))
    values = problem.fit(np.ones(len(problem.truth), bool))
    lines = TABLE.read_text(encoding="utf-8").splitlines()
    for ((_, rate), number), value in zip(free_cells(), values, strict=True):
        lines[number] = f"{rate} = {value + 0:g}"
    text = "\n".join(lines) + "\n"
    if arguments.write:
        TABLE.write_text(text, encoding="utf-8")
    else:
        print(text, end="")


if __name__ == "__main__":
    main()
