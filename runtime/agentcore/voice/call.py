"""One call: the caller's audio goes to Nova Sonic, and what it says and does comes back."""

import asyncio
import base64
import logging
from contextlib import AsyncExitStack, suppress

from bedrock_agentcore.runtime import RequestContext
from starlette.websockets import WebSocket
from strands.bidi import BidiAgent
from strands.bidi.models.bedrock import BedrockNovaSonicModel
from strands.bidi.models.model import BidiModel
from strands.bidi.types import events
from strands.bidi.types.media import AudioDelta

from agentcore.config.loader import AppConfig, load_config
from agentcore.identity import identify
from agentcore.providers.agents.registry import make_agent
from agentcore.session import SessionContext, current_session
from agentcore.tools import tools_for
from agentcore.voice.line import SAMPLE_RATE, Line, Start
from agentcore.voice.tools import VoiceTools
from agentcore.voice.transcript import Transcript
from agentcore.warm_up import after_restore
from morpheus_llm import aws, metrics
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.metrics import Metric
from morpheus_llm.providers.remembering import notes_for

PAUSE_SECONDS = 30  # the longest that a late result waits for a pause in the talk
_SPOKEN = "You are speaking aloud. Answer in a few short sentences, with no lists or URLs."
_RECALL = "facts about this user, and their preferences"

logger = logging.getLogger(__name__)


async def converse(websocket: WebSocket, context: RequestContext) -> None:
    """The /ws handler."""
    after_restore()
    await websocket.accept()
    line, config = Line(websocket), load_config()
    outcome = "end_call"
    try:
        if start := await line.read_start():
            await Call(line, _caller(start, context, config), config).run()
    except Exception as raised:
        error = _named(raised)
        outcome = error.code
        await line.tell("error", code=error.code, message=error.message)
    logger.info("Call ended", extra={"workflow": "voice", "outcome": outcome})
    failed = outcome in ("not_configured", "throttled", "unavailable", "deadline")
    metrics.emit(config.stage, "voice", {Metric.REQUESTS: 1, Metric.ERRORS: int(failed)})
    await line.close()


def _caller(start: Start, context: RequestContext, config: AppConfig) -> SessionContext:
    ctx = identify(start.model_dump(), context.request_headers, context.session_id, config.settings)
    if not config.persona(ctx.persona).may_run("chat"):
        raise MorpheusError(
            "forbidden", f"A call is a chat. List chat in agents.{ctx.persona}.workflows."
        )
    current_session.set(ctx)
    return ctx


def make_model(config: AppConfig) -> BidiModel:
    """Strands renews its connection after seven minutes, ahead of Nova Sonic's limit of eight."""
    return BedrockNovaSonicModel(
        model_id=config.settings.voice.model,
        voice=config.settings.voice.speaker,
        boto_session=aws.session(),
        audio={"input": {"sample_rate": SAMPLE_RATE}, "output": {"sample_rate": SAMPLE_RATE}},
    )


class Call:
    def __init__(self, line: Line, ctx: SessionContext, config: AppConfig) -> None:
        self._line = line
        self._ctx = ctx
        self._config = config
        self._memory = make_agent(ctx.persona).memory_for(ctx.run_options())
        # Between the model and the caller, so that a slow caller cannot delay a tool's answer.
        self._outbox: asyncio.Queue[object] = asyncio.Queue()
        self._tools = VoiceTools(config.settings.deadline_seconds, self._outbox.put_nowait)
        self._pause = asyncio.Event()
        self._pause.set()

    async def run(self) -> None:
        seconds = self._config.settings.deadline_seconds
        async with AsyncExitStack() as opened:
            opened.push_async_callback(self._tools.aclose)
            async with asyncio.timeout(seconds):
                with deadline(seconds):
                    agent = await self._make_agent()
                await agent.start()
            opened.push_async_callback(_hang_up, agent)
            transcript = Transcript(self._memory, self._config.guardrail, self._outbox.put_nowait)
            opened.push_async_callback(transcript.aclose)
            await self._line.tell("ready", sample_rate=SAMPLE_RATE)
            await self._talk(agent, transcript)

    async def _talk(self, agent: BidiAgent, transcript: Transcript) -> None:
        async with asyncio.TaskGroup() as group:
            following = group.create_task(self._follow_model(agent))
            passing_on = group.create_task(self._pass_on_late_results(agent))
            presenting = group.create_task(self._present(transcript))
            while audio := await self._line.read_audio():
                await agent.send(AudioDelta("pcm", {"bytes": audio}))
            following.cancel()
            passing_on.cancel()
            await self._outbox.join()  # what was said is saved, even if the caller has gone
            await transcript.aclose()
            await self._outbox.join()  # a warning that it was not
            presenting.cancel()

    async def _make_agent(self) -> BidiAgent:
        toolbox, memory = self._tools.toolbox, self._memory
        if memory:
            memory.start_reading()
        tools = await asyncio.to_thread(
            lambda: self._tools.load(tools_for(self._ctx.persona, self._ctx, self._config))
        )
        if memory:
            memory.on_the_web = toolbox.reaches_any_host
        warnings: list[MorpheusError] = [*toolbox.missing]
        notes = [self._config.persona(self._ctx.persona).prompt, _SPOKEN]
        notes += await notes_for(toolbox, memory, _RECALL, warnings.append)
        for warning in warnings:
            self._outbox.put_nowait(warning)
        return BidiAgent(
            model=await asyncio.to_thread(make_model, self._config),
            tools=tools,
            system_prompt="\n".join(notes),
            messages=await asyncio.to_thread(memory.history) if memory else [],
        )

    async def _follow_model(self, agent: BidiAgent) -> None:
        async for event in agent.receive():
            match event:
                case events.BidiResponseStartEvent() | events.BidiTranscriptStartEvent():
                    self._pause.clear()
                case events.BidiResponseStopEvent() | events.BidiConnectionRestartEvent():
                    self._pause.set()
            if isinstance(event, events.BidiResponseStopEvent):
                event["pending"] = self._tools.pending  # as it is now, not when it is sent
            self._outbox.put_nowait(event)

    async def _present(self, transcript: Transcript) -> None:
        """In order, so that no answer is heard before its question has passed the guardrail."""
        while True:
            match event := await self._outbox.get():
                case events.BidiAudioDeltaEvent():
                    await self._line.play(base64.b64decode(event.audio))
                case events.BidiTranscriptBlockEvent() if event.transcript.strip():
                    text = await transcript.add(event.role, event.transcript)
                    await self._line.show(event.role, text)
                case events.BidiToolUseBlocksEvent():
                    for use in event.tool_uses:
                        await self._line.tell("tool", name=use["name"])
                case events.BidiBargeInEvent():
                    await self._line.tell("interrupted")
                case events.BidiResponseStopEvent():
                    await self._line.tell("turn_end", pending=event["pending"])
                case MorpheusError():
                    await self._line.tell("warning", code=event.code, message=event.message)
            self._outbox.task_done()

    async def _pass_on_late_results(self, agent: BidiAgent) -> None:
        while True:
            result = await self._tools.late.get()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._pause.wait(), PAUSE_SECONDS)
            self._pause.clear()
            await agent.send(result)
            self._tools.pending -= 1


async def _hang_up(agent: BidiAgent) -> None:
    with suppress(Exception):  # a broken connection cannot say goodbye, and is dropped anyway
        await asyncio.wait_for(agent.stop(), 5)


def _named(error: BaseException) -> MorpheusError:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MorpheusError):
        return error
    if isinstance(error, TimeoutError):
        return MorpheusError("deadline", "The call was not set up in time. Call again.")
    logger.error("The call failed", exc_info=error)
    kind = type(error).__name__
    if "Throttling" in kind:
        return MorpheusError("throttled", "Nova Sonic is throttling. Call again shortly.")
    if kind.startswith(("AccessDenied", "ResourceNotFound", "Validation")):
        return MorpheusError(
            "not_configured",
            f"Nova Sonic refused the call ({kind}). Check voice.model and voice.speaker,"
            " and that the stage's region has the model.",
        )
    return MorpheusError("unavailable", f"The call failed ({kind}). Call again.")
