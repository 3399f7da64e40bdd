"""Runs a plan's cases on one endpoint, several at once."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import strands_evals
from botocore.exceptions import BotoCoreError, ClientError
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from morpheus_cli.client.target import Target
from morpheus_cli.evals.cases import Case, Turn
from morpheus_cli.evals.checks import Answer, check_facts, check_turn
from morpheus_cli.evals.judge import Judge
from morpheus_cli.evals.plan import Plan
from morpheus_cli.evals.results import CaseResult, Check, Run, Side
from morpheus_cli.output import err, plain
from morpheus_llm.aws.errors import for_operator
from morpheus_llm.errors import MorpheusError

if TYPE_CHECKING:
    from morpheus_cli.evals.research import Research

logging.getLogger().setLevel(logging.WARNING)  # importing strands_evals lowers it for everyone

THROTTLE_PAUSES = (2.0, 5.0, 15.0)
_CAUSED_BY_THE_MODEL = ("no_answer", "invalid_input")  # any other warning is of an outage


def run_plan(target: Target, plan: Plan, endpoint: str, label: str) -> Side:
    cases = {
        id: CaseResult(min_pass_rate=case.min_pass_rate, why_not_run=plan.why_not_run.get(id, ""))
        for id, case in plan.suite.items()
    }
    jobs = [strands_evals.Case(input=id) for id, n in plan.repeats.items() for _ in range(n)]
    runner, workers = _Runner(target, plan, endpoint), target.settings.evals.concurrency
    parts = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())

    async def task(job: Any) -> None:
        cases[job.input].runs.append(await runner.run(plan.suite[job.input]))
        progress.advance(bar)
        done = int(progress.tasks[bar].completed)
        if not err.is_terminal and (done % 25 == 0 or done == len(jobs)):
            err.print(f"{plain(label)}: {done} of {len(jobs)} runs")

    async def run_all() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(workers))
        experiment = strands_evals.Experiment(jobs)
        # The task does the checks: an experiment's are the same for every case, and its scores
        # cannot tell an error from a bad answer.
        experiment.evaluators = []
        await experiment.run_evaluations_async(task, max_workers=workers)

    with Progress(*parts, console=err, transient=True, disable=not err.is_terminal) as progress:
        bar = progress.add_task(plain(label), total=len(jobs))
        if jobs:
            asyncio.run(run_all())
    return Side(label=label, cases=cases)


class _Runner:
    def __init__(self, target: Target, plan: Plan, endpoint: str) -> None:
        self._target = target
        self._endpoint = endpoint
        self._can_judge = not plan.backend.is_scripted

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self._target)

    @cached_property
    def _research(self) -> "Research":
        from morpheus_cli.evals.research import Research

        return Research(self._target)

    async def run(self, case: Case) -> Run:
        """Never raises. A throttled run starts again, since it is we who sent so many at once."""
        run, pauses = Run(), list(THROTTLE_PAUSES)
        while True:
            try:
                await self._take_turns(case, run)
                return run
            except Exception as raised:
                error = _explained(raised)
            if error.code != "throttled" or not pauses:
                run.error = f"{error.code}: {error.message}"
                return run
            await asyncio.sleep(pauses.pop(0))
            run = Run(cost_usd=run.cost_usd, judge_usd=run.judge_usd)

    async def _take_turns(self, case: Case, run: Run) -> None:
        session, asked = str(uuid4()), list[Any]()
        for number, turn in enumerate(case.turns, 1):
            if case.seller:
                answer = await asyncio.to_thread(self._research.answer, case.seller)
                checks, run.facts = check_facts(case, answer.output)
                run.cost_usd += answer.cost_usd
            else:
                answer, checks = await asyncio.to_thread(self._invoke, turn, session, run), []
            run.outputs.append(answer.output)
            run.seconds += answer.seconds
            checks += check_turn(turn, answer)
            asked.append(case.seller.model_dump() if case.seller else turn.payload)
            if turn.judge:
                checks.append(await self._judged(turn.judge, asked, answer, run))
            asked.append({"reply": answer.output})
            if answer.outage and any(check.status == "failed" for check in checks):
                raise answer.outage
            for check in checks:
                check.name = f"turn {number} {check.name}" if case.then else check.name
            run.checks += checks

    def _invoke(self, turn: Turn, session: str, run: Run) -> Answer:
        payload, started = turn.payload | {"trial": True, "stream": False}, time.monotonic()
        reply = self._target.invoke(payload, session, self._endpoint)
        seconds, usd = time.monotonic() - started, reply.get("cost_usd") or 0
        run.cost_usd += usd
        run.version = str(reply.get("version") or "")
        run.request_ids += filter(None, [reply.get("request_id")])
        if not reply["ok"]:
            error = MorpheusError(**reply["error"])
            if error.message.startswith("trial:"):
                error = MorpheusError(error.code, "This version is too old to take a trial.")
            raise error
        if reply["stop_reason"] == "deadline":
            raise MorpheusError("deadline", "The model did not answer in time.")
        outages = (w for w in reply.get("warnings", []) if w["code"] not in _CAUSED_BY_THE_MODEL)
        outage = next((MorpheusError(w["code"], w["message"]) for w in outages), None)
        if outage and not any(reply["usage"].values()):
            raise outage  # no model answered, and silence would pass every `not_contains`
        tools, offered = reply["tools"], reply["offered_tools"]
        return Answer(reply["output"], seconds, usd, tools, offered, reply["stop_reason"], outage)

    async def _judged(self, rubric: str, asked: list[Any], answer: Answer, run: Run) -> Check:
        if not self._can_judge:
            return Check(name="judge", status="not_run", reason="The scripted model cannot judge.")
        verdict, usd = await self._judge.decide(rubric, asked, answer.output)
        run.judge_usd += usd
        status: Any = "passed" if verdict.test_pass else "failed"
        return Check(name="judge", status=status, reason=verdict.reason)


def _explained(raised: Exception) -> MorpheusError:
    """The library would swallow an exception, and the run would be missing from the results."""
    if isinstance(raised, BotoCoreError | ClientError):
        return for_operator(raised)
    if isinstance(raised, MorpheusError):
        return raised
    return MorpheusError("internal", f"The case could not be run ({raised!r}).")
