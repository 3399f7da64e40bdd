"""Bedrock's Converse API, answered by scripts."""

import asyncio
import importlib
import json
import math
import pkgutil
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache

from starlette.requests import Request
from starlette.responses import Response

from morpheus_local.standins.aws.api import AwsError, AwsService, event_frame
from morpheus_local.standins.bedrock import real_models, scripts
from morpheus_local.standins.bedrock.converse_rules import check_request
from morpheus_local.standins.bedrock.guardrail import BLOCKED, Screened, screen
from morpheus_local.standins.bedrock.replies import (
    Answer,
    Reply,
    ToolCall,
    as_reply,
    content_block,
    offered_tools,
    text_of,
    tokens,
)
from morpheus_local.standins.service import Json

__all__ = ["BLOCKED", "Model", "Reply", "ToolCall"]


@cache
def _scripts() -> list[Callable[[Json], Answer | None]]:
    names = [module.name for module in pkgutil.iter_modules(scripts.__path__)]
    names.sort(key=lambda name: name == "chat")  # it answers anything, so it goes last
    return [importlib.import_module(f"{scripts.__name__}.{name}").answer for name in names]


class Model(AwsService):
    name = "model"
    api = "bedrock-runtime"
    operations = ("Converse", "ConverseStream", "ApplyGuardrail")

    def reset(self) -> None:
        super().reset()
        self.requests: list[Json] = []  # the latest ones, refused or not
        self.input_tokens = 0  # of all accepted requests
        self.blocked_words: list[str] = []  # what a guardrail, if one is named, stops
        self.pii_entities: list[Json] = []  # what it masks, as a template's PiiEntitiesConfig
        self.daily_tokens_used_up = False
        self.backend: Callable[[Json], Answer] | None = None  # answers in the scripts' place
        self._kind, self._arguments = "scripts", dict[str, str]()
        self._queue: deque[Answer | Callable[[Json], Answer]] = deque()

    def script(self, *replies: Answer | Callable[[Json], Answer]) -> None:
        """Queue one reply for each of the next requests. A callable gets the request."""
        self._queue.extend(replies)

    def script_tool_call(self, name: str, arguments: Json) -> None:
        """For another process, which can send only JSON."""
        self.script(ToolCall(name, arguments))

    def forget_script(self) -> None:
        self._queue.clear()

    def use(self, kind: str, **arguments: str) -> None:
        """Answer with `bedrock`, an `openai` server or the `scripts` from now on."""
        self.backend = None if kind == "scripts" else getattr(real_models, kind)(**arguments)
        self._kind, self._arguments = kind, arguments

    def describe(self) -> Json:
        """What answers, without its credentials."""
        is_paid = self._kind == "bedrock" or bool(self._arguments.get("key"))
        return {"kind": self._kind, "model": self._arguments.get("model", ""), "is_paid": is_paid}

    def try_model(self, model: str | None, keep_for_tool: str = "") -> None:
        """Ask the `openai` server for another model, or with None for the usual one again.

        The usual one keeps the requests that offer `keep_for_tool`, so that a judge stays the same.
        """
        usual = real_models.openai(**self._arguments)
        other = real_models.openai(**self._arguments | {"model": model}) if model else usual
        self.backend = lambda r: (usual if keep_for_tool in offered_tools(r) else other)(r)

    async def converse(self, params: Json, request: Request) -> Json:
        self.requests.append(params)
        del self.requests[:-500]
        scope = re.search(r"Credential=[^/]+/\d+/([^/]+)", request.headers.get("authorization", ""))
        check_request(params, scope[1] if scope else "us-east-1")
        if self.daily_tokens_used_up:
            message = "Too many tokens per day, please wait before trying again."
            raise AwsError(message, "ThrottlingException", 429)
        if "guardrailConfig" not in params:
            return self._output(params, as_reply(await self._answer(params)))
        return await self._guarded(params, params["guardrailConfig"]["guardrailIdentifier"])

    async def _guarded(self, params: Json, guardrail: str) -> Json:
        # Once any block is marked for the guardrail, only marked blocks are screened.
        blocks = [block for message in params["messages"] for block in message["content"]]
        prompt = text_of([block for block in blocks if "guardContent" in block] or blocks)
        asked = self._screen(prompt, "Input")
        trace: Json = {"inputAssessment": {guardrail: asked.findings}}
        if asked.blocked:
            return self._output(params, Reply([BLOCKED], "guardrail_intervened"), trace)
        reply = as_reply(await self._answer(params))
        said = self._screen(text_of([*map(content_block, reply.blocks)]), "Output")
        trace["outputAssessments"] = {guardrail: [said.findings]}
        if said.findings:  # a masked answer stops like a blocked one
            reply = Reply([said.text], "guardrail_intervened")
        return self._output(params, reply, trace)

    async def converse_stream(self, params: Json, request: Request) -> Response:
        output = await self.converse(params, request)
        body = b"".join(event_frame(*event) for event in _events(output))
        return Response(body, media_type="application/vnd.amazon.eventstream")

    def apply_guardrail(self, params: Json, _: Request) -> Json:
        text = "\n".join(block["text"]["text"] for block in params["content"] if "text" in block)
        found = self._screen(text, params["source"].title())
        return {
            "action": "GUARDRAIL_INTERVENED" if found.findings else "NONE",
            "outputs": [{"text": found.text}] if found.findings else [],
            "assessments": [found.findings],
            "usage": {},
        }

    async def _answer(self, params: Json) -> Answer:
        source = self._queue.popleft() if self._queue else self.backend
        if source is None:
            return next(answer for script in _scripts() if (answer := script(params)) is not None)
        return await asyncio.to_thread(source, params) if callable(source) else source

    def _screen(self, text: str, side: str) -> Screened:
        return screen(text, side, self.blocked_words, self.pii_entities)

    def _output(self, params: Json, reply: Reply, trace: Json | None = None) -> Json:
        content = [content_block(block) for block in reply.blocks]
        calls_a_tool = any("toolUse" in block for block in content)
        stop_reason = reply.stop_reason or ("tool_use" if calls_a_tool else "end_turn")
        limit = params.get("inferenceConfig", {}).get("maxTokens")
        if limit and not (reply.stop_reason or reply.usage) and tokens(content) > limit:
            content, stop_reason = [{"text": text_of(content)[: limit * 4]}], "max_tokens"
        prompt = [params.get(key, "") for key in ("system", "messages", "toolConfig")]
        usage = reply.usage or {"inputTokens": tokens(prompt), "outputTokens": tokens(content)}
        self.input_tokens += usage["inputTokens"]
        output = {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": stop_reason,
            "usage": {"totalTokens": usage["inputTokens"] + usage["outputTokens"]} | usage,
            "metrics": {"latencyMs": round(self.delay * 1000)},
        }
        traced = trace and params["guardrailConfig"].get("trace", "disabled") != "disabled"
        return output | ({"trace": {"guardrail": trace}} if traced else {})


def _events(output: Json) -> Iterator[tuple[str, Json]]:
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(output["output"]["message"]["content"]):
        at = {"contentBlockIndex": index}
        deltas: list[Json]
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            yield "contentBlockStart", at | {"start": start}
            deltas = [{"toolUse": {"input": piece}} for piece in _pieces(json.dumps(use["input"]))]
        elif reasoning := block.get("reasoningContent"):
            deltas = [{"reasoningContent": {k: v}} for k, v in reasoning["reasoningText"].items()]
        else:
            deltas = [{"text": piece} for piece in _pieces(block["text"])]
        for delta in deltas:
            yield "contentBlockDelta", at | {"delta": delta}
        yield "contentBlockStop", at
    yield "messageStop", {"stopReason": output["stopReason"]}
    yield "metadata", {key: output[key] for key in ("usage", "metrics", "trace") if key in output}


def _pieces(text: str) -> list[str]:
    """Up to four, so that clients must join them."""
    size = max(8, math.ceil(len(text) / 4))
    return [text[start : start + size] for start in range(0, len(text), size)]
