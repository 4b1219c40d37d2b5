"""`context/fork`: a new log that starts from a session's state, and shares nothing with it."""

from itertools import groupby

from msgspec.structs import replace

from context_lsp.core.events import Appended, Calibrated, Compacted, Pinned
from context_lsp.core.state import State, reaches
from context_lsp.core.stored_setup import StoredSetup
from context_lsp.core.view import Edit, Mask
from context_lsp.protocol.errors import InvalidParamsError
from context_lsp.protocol.params import ForkParams
from context_lsp.sessions import checkpoints
from context_lsp.sessions.configuring import change_to
from context_lsp.sessions.recall import check_entry
from context_lsp.sessions.session import Session


def fork_point(source: Session, params: ForkParams) -> tuple[int, list[int]]:
    """The last entry to copy, and the checkpoints."""
    state = source.state
    numbers = state.standing
    at_id = state.last_id if params.at_id is None else params.at_id
    if params.checkpoint is not None:
        if params.at_id is not None:
            raise InvalidParamsError("checkpoint", "cannot be given together with `atId`")
        chosen = state.checkpoints.get(params.checkpoint)
        if chosen is None or not state.has(reaches(chosen)):
            raise InvalidParamsError(
                "checkpoint", "there is none with this number, or it was rewound"
            )
        numbers = [*(number for number in numbers if number < chosen.number), chosen.number]
        at_id = chosen.last_id
    elif at_id:
        check_entry(source, at_id, "atId")
    return at_id, [number for number in numbers if reaches(state.checkpoints[number]) <= at_id]


def fill_fork(source: Session, fork: Session, at_id: int, numbers: list[int]) -> None:
    """Call it while `fork` is `writing`."""
    state, database = source.state, source.database
    ids = [entry_id for entry_id in state.ids if entry_id <= at_id]
    if change := change_to(StoredSetup(), replace(state.config, follows=None, notices=())):
        fork.record(change)
    database.copy_entries(source.number, fork.number, ids)
    offloads = {i: _moved(state.offloads[i], source, fork) for i in ids if i in state.offloads}
    checkpoints.write_outputs(fork, tuple(offloads.values()))
    _record_entries(state, fork, ids, offloads)
    for entry_id in sorted(state.pins):
        if entry_id <= at_id:
            fork.record(Pinned(entry_id, True))
    for number in numbers:
        original: Compacted = state.checkpoints[number]
        edits = tuple(_moved(edit, source, fork) for edit in original.edits)
        if memory := database.memory(source.number, number):
            database.add_memory(fork.number, number, memory)
        checkpoints.land(fork, replace(original, edits=edits, last_id=min(original.last_id, at_id)))
    # What another agent adds to its requests is not in those of whoever goes on from its log.
    if state.calibration and state.calibration.hidden_tools is None:
        fork.record(Calibrated(state.calibration))
    fork.settle()


def _record_entries(state: State, fork: Session, ids: list[int], offloads: dict[int, Edit]) -> None:
    key = fork.frame.counter.key
    weights = state.weights.get(key, {})
    runs = groupby(ids, key=lambda entry_id: (state.epochs[entry_id], entry_id in weights))
    for (epoch, weighed), group in runs:
        run = list(group)
        masks = tuple(mask for i in run if isinstance(mask := offloads.get(i), Mask))
        known = [weights[entry_id] for entry_id in run] if weighed else []
        title = "" if fork.state.first_words else state.first_words
        fork.record(Appended(run, known, key, epoch, masks, title=title))


def _moved(edit: Edit, source: Session, fork: Session) -> Edit:
    """With its paths in the fork's folder, so that deleting the source breaks none."""
    old, new = str(source.folder.path), str(fork.folder.path)
    if isinstance(edit, Mask):
        return replace(edit, parts={i: text.replace(old, new) for i, text in edit.parts.items()})
    return replace(edit, text=edit.text.replace(old, new))
