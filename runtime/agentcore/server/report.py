"""What is recorded of each request and call: one log line, one set of metrics, and a receipt."""

import asyncio
import logging
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from uuid import uuid4

from bedrock_agentcore.runtime import BedrockAgentCoreContext

from agentcore.config.loader import load_config
from agentcore.server.version import version_of
from agentcore.session import SessionContext
from agentcore.usage.items import Receipt, Summary, ToolTiming
from agentcore.usage.ledger import Ledger
from morpheus_llm import loop, metrics
from morpheus_llm.aws.table import Table
from morpheus_llm.errors import MorpheusError
from morpheus_llm.metrics import Metric
from morpheus_llm.providers.toolbox import ToolFailure
from morpheus_llm.spend import Tally

_CALLERS_FAULT = ("invalid_input", "too_large", "forbidden")

logger = logging.getLogger(__name__)


@dataclass
class Report:
    workflow: str
    outcome: str = "hung_up"  # until it ends in another way
    error: MorpheusError | None = None
    warnings: list[MorpheusError] = field(default_factory=list)
    trial: bool = False
    ctx: SessionContext | None = None  # once the caller is known
    persona: str | None = None  # the one that answered
    request_id: str = field(
        default_factory=lambda: BedrockAgentCoreContext.get_request_id() or str(uuid4())
    )
    version: str = field(default_factory=lambda: version_of(load_config().settings))
    tally: Tally = field(default_factory=Tally)
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    started: float = field(default_factory=time.monotonic)

    def for_reply(self) -> dict[str, Any]:
        """What every reply says, however the request ended."""
        cost_usd = round(self.tally.cost_usd, 6)
        fields = {"request_id": self.request_id, "version": self.version, "cost_usd": cost_usd}
        called, offered = [call.name for call in self.tally.tools], sorted(self.tally.offered)
        return fields | ({"tools": called, "offered_tools": offered} if self.trial else {})

    def send(self, stage: str, *, timed: bool = True) -> None:
        """Write the log line and the metrics. A voice call's length is not `timed`."""
        summary = self.summary
        logger.info("Answered", extra=summary.model_dump())
        values = self._metrics(summary) | ({Metric.LATENCY_MS: summary.ms} if timed else {})
        if self.trial:  # its failure should page nobody, but its cost is real
            values = {name: values[name] for name in (Metric.TOKENS, Metric.COST_USD)}
        metrics.emit(stage, self.workflow, {key: float(n) for key, n in values.items()})

    @cached_property
    def summary(self) -> Summary:
        """It holds errors' codes only, because their messages can quote the caller."""
        tools = [
            ToolTiming(name=call.name, status=call.status, at_ms=self._ms(call.started), ms=call.ms)
            for call in self.tally.tools
        ]
        return Summary(
            request_id=self.request_id,
            version=self.version,
            workflow=self.workflow,
            persona=self.persona or (self.ctx.persona if self.ctx else None),
            model=", ".join(self.tally.models) or None,
            outcome=self.error.code if self.error else self.outcome,
            problems=[problem.code for problem in (self.error, *self.warnings) if problem],
            trial=self.trial,
            ms=self._ms(time.monotonic()),
            tools=tools,
            tokens=self.tally.usage["totalTokens"],
            usage=self.tally.usage,
            cost_usd=round(self.tally.cost_usd, 6),
        )

    def _ms(self, moment: float) -> int:
        return round((moment - self.started) * 1000)

    def _metrics(self, summary: Summary) -> dict[Metric, float]:
        codes = summary.problems
        failed = self.error is not None and self.error.code not in _CALLERS_FAULT
        return {
            Metric.REQUESTS: 1,
            Metric.ERRORS: failed or summary.outcome == "deadline" or "memory_failed" in codes,
            Metric.THROTTLES: codes.count("throttled") + codes.count("quota_exhausted"),
            Metric.TOKENS: summary.tokens,
            Metric.COST_USD: self.tally.cost_usd,
            Metric.TOOL_FAILURES: sum(isinstance(each, ToolFailure) for each in self.warnings),
            Metric.GRANT_DEAD: "grant_dead" in codes,
        }


async def record(report: Report) -> None:
    """Store its receipt. Call this after the reply, so that no caller waits. Never raises."""
    try:
        if report.ctx and report.workflow != "feedback":
            await asyncio.wrap_future(loop.in_thread(_write_receipt, report, report.ctx))
    except MorpheusError as error:
        logger.warning("The request was not recorded: %s", error)
    except Exception:
        logger.exception("The request was not recorded")


def _write_receipt(report: Report, ctx: SessionContext) -> None:
    config, summary = load_config(), report.summary
    receipt = Receipt(
        at=report.at,
        summary=summary,
        caller=ctx.caller_key,
        tenant_id=ctx.tenant_id,
        actor_id=ctx.actor_id,
        rep=ctx.email or ctx.actor_id,
        persona=ctx.persona,
        time_zone=ctx.time_zone,
        tool_ids=[call.id for call in report.tally.tools[: len(summary.tools)]],
        events=report.tally.events,
        expires_at=int(report.at.timestamp()) + config.settings.usage_days * 86_400,
    )
    Ledger(Table(config.table_name)).add(receipt)
