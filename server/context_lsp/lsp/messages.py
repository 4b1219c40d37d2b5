"""The `context/` methods and their shapes. The client's TypeScript types are made from these."""

from typing import Any, NamedTuple

from context_lsp.core import params, reports
from context_lsp.core.setup import Wire
from context_lsp.sources.reports import AgentSessionsResult, DiscoverResult

VERSION = 1
DID_CHANGE = "context/didChange"
DID_COMPACT = "context/didCompact"
SUMMARIZE = "context/summarize"
SECRET = "context/secret"


class Signature(NamedTuple):
    params: type[Wire]
    result: Any


REQUESTS = {
    "context/measure": Signature(params.MeasureParams, reports.Breakdown),
    "context/create": Signature(params.CreateParams, reports.SessionResult),
    "context/update": Signature(params.UpdateParams, reports.BreakdownResult),
    "context/get": Signature(params.GetParams, reports.GetResult),
    "context/append": Signature(params.AppendParams, reports.AppendResult),
    "context/prepare": Signature(params.PrepareParams, reports.PrepareResult),
    "context/breakdown": Signature(params.BreakdownParams, reports.Breakdown),
    "context/compact": Signature(params.CompactParams, reports.CompactResult),
    "context/applyPreview": Signature(params.ApplyPreviewParams, reports.CheckpointResult),
    "context/undo": Signature(params.UndoParams, reports.CheckpointResult),
    "context/checkpoints": Signature(params.CheckpointsParams, reports.CheckpointsResult),
    "context/timeline": Signature(params.TimelineParams, reports.TimelineResult),
    "context/pin": Signature(params.PinParams, reports.BreakdownResult),
    "context/recall": Signature(params.RecallParams, reports.RecallResult),
    "context/rewind": Signature(params.RewindParams, reports.BreakdownResult),
    "context/fork": Signature(params.ForkParams, reports.SessionResult),
    "context/list": Signature(params.ListParams, reports.ListResult),
    "context/delete": Signature(params.DeleteParams, None),
    "context/import": Signature(params.ImportParams, reports.ImportResult),
    "context/discover": Signature(params.DiscoverParams, DiscoverResult),
    "context/agentSessions": Signature(params.AgentSessionsParams, AgentSessionsResult),
}

NOTIFICATIONS = {DID_CHANGE: reports.DidChange, DID_COMPACT: reports.DidCompact}

SERVER_REQUESTS = {
    SUMMARIZE: Signature(reports.SummarizeParams, reports.SummarizeResult),
    SECRET: Signature(reports.SecretParams, str | None),
}
