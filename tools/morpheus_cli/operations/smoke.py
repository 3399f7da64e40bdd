"""Does a version work? It is asked in trials, which change no caller's data."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from morpheus_cdk.release import NEWEST
from morpheus_cdk.settings.refusals import did_you_mean
from morpheus_cdk.settings.stage import ENDPOINT, SMOKE_ACTOR, Stage
from morpheus_cdk.stages import find_project
from morpheus_cli.client.target import Target
from morpheus_cli.operations.smoke_plan import Plan, Workflow, load_plan
from morpheus_cli.operations.upgrade import ON_TRIAL
from morpheus_cli.output import warn
from morpheus_llm.aws.errors import for_operator
from morpheus_llm.errors import MorpheusError
from morpheus_llm.trial import NOT_TRIED

_NO_WORK = json.dumps({"Records": [], "requestContext": {}})  # an empty batch, or an unsigned call
_HELLO = {"prompt": "Say hello in one word."}
# What sound code says of a secret that is unset, or of a caller or an input that is made up.
_SET_UP_CODES = ("not_configured", "grant_dead", "invalid_input", "forbidden")
_NO_SUCH_PERSONA = ("Unknown persona", "Persona ")  # or none that may chat, in an older version

type Reply = dict[str, Any]


@dataclass(frozen=True)
class Probe:
    name: str
    payload: dict[str, Any]
    is_given: bool = False  # by the stage, and not made up
    is_declared: bool = False  # by the workflow's class

    @property
    def is_chat(self) -> bool:
        return bool(self.payload["workflow"] == "chat")


def check_settings(stage: Stage, plan: Plan) -> None:
    for key, names in (("inputs", stage.smoke.inputs), ("skip", stage.smoke.skip)):
        for name in {*names} - plan.workflows.keys():
            hint = did_you_mean(name, list(plan.workflows))
            raise MorpheusError("invalid_input", f"smoke.{key}: there is no workflow {name}.{hint}")


@dataclass
class SmokeTest:
    """`plan` comes with a deploy. Without it, the version may be older than the files here."""

    target: Target
    endpoint: str
    plan: Plan | None = None
    baseline: bool = False  # whether to ask `live` when something fails
    digest: str = ""  # the `version` in its replies
    not_run: set[str] = field(default_factory=set)  # workflows that nobody chose to skip
    _faults: dict[str, tuple[Probe, str | None]] = field(default_factory=dict)

    def run(self, versions: Mapping[str, str]) -> None:
        """Raises MorpheusError. `versions` has those of the Lambdas to start."""
        probes = list(self._probes(self.plan or self._plan_from_files()))
        self._start_lambdas(versions)
        with ThreadPoolExecutor(4) as pool:
            all_warnings = [each for warnings in pool.map(self._check, probes) for each in warnings]
        warn(*({"message": message} for message in dict.fromkeys(all_warnings)))

    def repeat(self, versions: Mapping[str, str]) -> None:
        """After `run`. Raises for any fault that it did not meet."""
        self._start_lambdas(versions)
        for probe, code in self._faults.values():
            reply = self._ask(probe, self.endpoint)
            fault = _fault(probe, reply) if reply else None
            if fault and fault.code != code:
                raise MorpheusError(fault.code, f"{probe.name}: {fault}")

    def _plan_from_files(self) -> Plan:
        try:
            return load_plan(self.target.settings, find_project())
        except MorpheusError as error:  # which must not stand in the way of a rollback
            warn({"message": f"Only the default persona is tested. {error}"})
            chat = Workflow(personas=[self.target.settings.default_persona], input=None)
            return Plan(workflows={"chat": chat})

    def _probes(self, plan: Plan) -> Iterator[Probe]:
        settings = self.target.settings
        by_token = settings.identity.mode == "jwt"  # which names its own actor and persona

        def caller(persona: str) -> dict[str, str]:
            return {} if by_token else {"actor_id": settings.smoke.actor, "persona": persona}

        chatting = plan.workflows["chat"].personas
        for persona in ["of the token"] if by_token else chatting:
            given = settings.smoke.inputs.get("chat")
            hello = {"workflow": "chat", "input": given or _HELLO, **caller(persona)}
            yield Probe(f"The persona {persona}", hello, given is not None)
        for name, workflow in plan.workflows.items():
            if name in ("chat", *settings.smoke.skip) or not workflow.personas:
                continue
            given = settings.smoke.inputs.get(name)
            if workflow.opts_out and given is None:
                continue
            input = workflow.input if given is None else given
            if input is None:
                self.not_run.add(name)
                cause = f"The workflow {name} was not run, because no input could be made up."
                warn({"message": f"{cause} To run it, set smoke.inputs.{name}."})
                continue
            first, *others = workflow.personas
            titles = {first: f"The workflow {name}"}
            if not by_token:  # no hello has reached a persona that may not chat
                titles |= {p: f"The workflow {name} as {p}" for p in others if p not in chatting}
            for persona, title in titles.items():
                payload = {"workflow": name, "input": input, **caller(persona)}
                yield Probe(title, payload, given is not None, workflow.is_declared)

    def _start_lambdas(self, versions: Mapping[str, str]) -> None:
        functions = self.target.outputs_ending("FunctionName")
        started = {p: (name, versions[p]) for p, name in functions.items() if p in versions}
        if self.plan:
            on_trial = self.target.outputs_ending(ON_TRIAL)
            started |= {part: (name, NEWEST) for part, name in on_trial.items()}
        for part, (function, version) in started.items():
            qualifier = "$LATEST" if version == NEWEST else version
            if "FunctionError" in self.target.aws.lambda_.invoke(
                FunctionName=function, Qualifier=qualifier, Payload=_NO_WORK
            ):
                message = f"The {part} Lambda crashed. See `morpheus logs {part.lower()}`."
                raise MorpheusError("unavailable", message)

    def _check(self, probe: Probe) -> list[str]:
        """Returns warnings. A lost tool is one, since another version would lose it too."""
        if not (reply := self._ask(probe, self.endpoint)):
            return [f"{probe.name} was not run, because this version takes no trials."]
        fault, self.digest = _fault(probe, reply), reply.get("version", self.digest)
        if fault and fault.message.startswith(NOT_TRIED):
            self.not_run.add(probe.payload["workflow"])
            remedy = "If a trial of it is safe, add `smoke_test = True` to its class."
            return [f"{probe.name}{fault.message.removeprefix('It')} {remedy}"]
        self._faults[probe.name] = (probe, fault.code if fault else None)
        if fault:
            if not self._is_no_fault_of_this_version(probe, fault):
                remedy = _remedy(probe) if self.plan and not probe.is_chat else ""
                raise MorpheusError(fault.code, f"{probe.name}: {fault}{remedy}")
            if fault.message.startswith(("workflow: use one of", "Unknown persona")):
                return [f"{probe.name} is not in this version, so its callers get an error."]
            if probe.is_declared and fault.code == "invalid_input":
                return []
            hint = " See smoke.inputs and smoke.actor." * (fault.code == "invalid_input")
            return [f"{probe.name} was not tested to its end. {fault}{hint}"]
        return [warning["message"] for warning in reply.get("warnings", [])]

    def _is_no_fault_of_this_version(self, probe: Probe, fault: MorpheusError) -> bool:
        """As when the stage lacks a secret, the input was made up, or `live` fails the same way."""
        if fault.code == "internal":
            return False
        if probe.is_chat and not (fault.code == "tool_failed" or _lacks_a_key(fault)):
            return not self.plan and fault.message.startswith(_NO_SUCH_PERSONA)
        if not self.plan and fault.code in _SET_UP_CODES:
            return True
        if probe.is_given and fault.code == "invalid_input":
            return False
        if self.baseline and (on_live := self._ask(probe, ENDPOINT, must_answer=False)):
            if not (same := _fault(probe, on_live)):
                return False
            if same.code == fault.code:
                return True
        return fault.code in _SET_UP_CODES

    def _ask(self, probe: Probe, endpoint: str, must_answer: bool = True) -> Reply | None:
        try:
            flags = {"trial": True} | ({} if probe.is_given else {"smoke": True})
            reply = self.target.invoke(probe.payload | flags, endpoint=endpoint)
            if reply["ok"] or not reply["error"]["message"].startswith("trial: Extra inputs"):
                return reply
            # A version from before trials, where only a chat as nobody real is harmless.
            if not (probe.is_chat and "actor_id" in probe.payload):
                return None
            return self.target.invoke(probe.payload | {"actor_id": SMOKE_ACTOR}, endpoint=endpoint)
        except (BotoCoreError, ClientError, MorpheusError) as error:
            if not must_answer:
                return None
            if isinstance(error, MorpheusError):
                raise
            raise for_operator(error) from error


def _fault(probe: Probe, reply: Reply) -> MorpheusError | None:
    if not reply["ok"]:
        return MorpheusError(reply["error"]["code"], reply["error"]["message"])
    if not probe.is_chat:
        return None
    if not reply["output"]["text"] or reply["stop_reason"] != "end_turn":
        return MorpheusError("no_answer", f"The model stopped early: {reply['stop_reason']}.")
    warnings = {warning["code"]: warning for warning in reply.get("warnings", [])}
    found = warnings.get("memory_failed") or warnings.get("tool_failed")
    return MorpheusError(found["code"], found["message"]) if found else None


def _lacks_a_key(fault: MorpheusError) -> bool:
    """A persona refuses to answer when none of its tools has a key. A model's refusal differs."""
    remedies = ("morpheus secrets set", "morpheus hubspot login")
    return fault.code == "not_configured" and any(each in fault.message for each in remedies)


def _remedy(probe: Probe) -> str:
    name = probe.payload["workflow"]
    if probe.is_given:
        return f" Its input was smoke.inputs.{name}."
    made_up = json.dumps(probe.payload["input"])
    return f" Its input was {made_up}. To send another, set smoke.inputs.{name}."
