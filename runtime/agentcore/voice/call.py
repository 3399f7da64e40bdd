"""One call: the caller's audio goes to Nova Sonic, and what it says and does comes back."""

import asyncio
import base64
import logging
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress

from starlette.websockets import WebSocket
from strands.bidi import BidiAgent
from strands.bidi.models.bedrock import BedrockNovaSonicModel
from strands.bidi.models.model import BidiModel
from strands.bidi.types import events
from strands.bidi.types.media import AudioDelta

from agentcore.access import admitted
from agentcore.config.loader import AppConfig, load_config
from agentcore.providers.agents.registry import make_agent
from agentcore.rep import Rep
from agentcore.server.identity import identify
from agentcore.server.report import Report, record
from agentcore.session import SessionContext
from agentcore.voice.call_socket import SAMPLE_RATE, CallSocket, Start
from agentcore.voice.cost import cost_usd
from agentcore.voice.tools import VoiceTools
from agentcore.voice.transcript import Transcript
from morpheus_llm import aws
from morpheus_llm.aws.errors import for_caller
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import MorpheusError
from morpheus_llm.providers.parts import AgentParts
from morpheus_llm.spend import counting
from morpheus_llm.tools.capabilities import Capability
from morpheus_llm.trial import as_trial

PAUSE_SECONDS = 30  # the longest that a late result waits for a pause in the talk
_SPOKEN = "You are speaking aloud. Answer in a few short sentences, with no lists or URLs."
_RECALL = "facts about this user, and their preferences"

logger = logging.getLogger(__name__)


async def converse(websocket: WebSocket, session_id: str | None) -> None:
    """The /ws handler."""
    await websocket.accept()
    socket, config, report = CallSocket(websocket), load_config(), Report("voice", "end_call")
    try:
        if start := await socket.read_start():
            report.trial = start.trial
            report.ctx = ctx = _caller(start, websocket.headers, session_id, config)
            with as_trial(start.trial):
                await Call(socket, ctx, config, report).run()
    except Exception as raised:
        report.error = error = _error_for_caller(raised)
        await socket.tell("error", code=error.code, message=error.message, **report.for_reply())
    finally:
        report.send(config.stage, timed=False)
    await socket.close()
    await record(report)


def _caller(
    start: Start, headers: Mapping[str, str], session_id: str | None, config: AppConfig
) -> SessionContext:
    ctx = identify(start.model_dump(), headers, session_id, config)
    return admitted("chat", ctx, config)  # a call is a chat


def make_model(config: AppConfig) -> BidiModel:
    """Strands renews its connection after seven minutes, ahead of Nova Sonic's limit of eight."""
    return BedrockNovaSonicModel(
        model_id=config.settings.voice.model,
        voice=config.settings.voice.speaker,
        boto_session=aws.clients().session,
        audio={"input": {"sample_rate": SAMPLE_RATE}, "output": {"sample_rate": SAMPLE_RATE}},
    )


class Call:
    def __init__(
        self, socket: CallSocket, ctx: SessionContext, config: AppConfig, report: Report
    ) -> None:
        self._socket = socket
        self._ctx = ctx
        self._config = config
        self._report = report
        self._rep = Rep(ctx, config)
        # Between the model and the caller, so that a slow caller cannot delay a tool's answer.
        self._outbox: asyncio.Queue[object] = asyncio.Queue()
        self._tools = VoiceTools(config.settings.deadline_seconds, self._outbox.put_nowait)
        self._pause = asyncio.Event()
        self._pause.set()

    async def run(self) -> None:
        seconds = self._config.settings.deadline_seconds
        async with AsyncExitStack() as opened:
            opened.enter_context(counting(self._report.tally))  # a tool may ask another agent
            async with asyncio.timeout(seconds):
                with deadline(seconds):
                    self._rep.start_introduction()
                    agent, parts = await make_agent(self._ctx.persona).assemble(
                        self._ctx.run_options(), self._build, without=Capability.TOO_SLOW_FOR_VOICE
                    )
                    opened.push_async_callback(parts.toolbox.aclose)
                    opened.callback(self._tools.cancel)
                    agent.system_prompt = await self._instructions(parts)
                self._report.tally.models.append(self._config.settings.voice.model)
                await agent.start()
            opened.push_async_callback(_hang_up, agent)
            transcript = Transcript(parts.memory, parts.config.guardrail, self._outbox.put_nowait)
            opened.push_async_callback(transcript.aclose)
            names = {"request_id": self._report.request_id, "version": self._report.version}
            await self._socket.tell("ready", sample_rate=SAMPLE_RATE, **names)
            await self._talk(agent, transcript)

    async def _talk(self, agent: BidiAgent, transcript: Transcript) -> None:
        async with asyncio.TaskGroup() as group:
            following = group.create_task(self._follow_model(agent))
            passing_on = group.create_task(self._pass_on_late_results(agent))
            presenting = group.create_task(self._present(transcript))
            while audio := await self._socket.read_audio():
                await agent.send(AudioDelta("pcm", {"bytes": audio}))
            following.cancel()
            passing_on.cancel()
            await self._outbox.join()  # what was said is saved, even if the caller has gone
            await transcript.aclose()
            await self._outbox.join()  # a warning that it was not
            presenting.cancel()

    def _build(self, parts: AgentParts) -> tuple[BidiAgent, AgentParts]:
        tools = parts.toolbox.offered
        agent = BidiAgent(
            model=make_model(self._config),
            tools=[self._tools.with_time_limit(tool) for tool in tools],
            messages=parts.history_for(tools),
        )
        return agent, parts

    async def _instructions(self, parts: AgentParts) -> str:
        for failure in parts.toolbox.missing:
            self._outbox.put_nowait(failure)
        notes = await parts.notes(_RECALL, self._outbox.put_nowait)
        rep = await self._rep.introduction(parts.toolbox.offered)
        return "\n".join([parts.config.system_prompt, _SPOKEN, rep, *notes])

    async def _follow_model(self, agent: BidiAgent) -> None:
        async for event in agent.receive():
            match event:
                case events.BidiResponseStartEvent() | events.BidiTranscriptStartEvent():
                    self._pause.clear()
                case events.BidiResponseStopEvent() | events.BidiConnectionRestartEvent():
                    self._pause.set()
                case events.BidiUsageEvent():
                    self._report.tally.usage.update(
                        inputTokens=event.input_tokens,
                        outputTokens=event.output_tokens,
                        totalTokens=event.total_tokens,
                    )
                    self._report.tally.cost_usd += cost_usd(event)
            if isinstance(event, events.BidiResponseStopEvent):
                event["pending"] = self._tools.pending  # as it is now, not when it is sent
            self._outbox.put_nowait(event)

    async def _present(self, transcript: Transcript) -> None:
        """In order, so that no answer is heard before its question has passed the guardrail."""
        while True:
            match event := await self._outbox.get():
                case events.BidiAudioDeltaEvent():
                    await self._socket.play(base64.b64decode(event.audio))
                case events.BidiTranscriptBlockEvent() if event.transcript.strip():
                    text = await transcript.add(event.role, event.transcript)
                    await self._socket.show(event.role, text)
                case events.BidiToolUseBlocksEvent():
                    for use in event.tool_uses:
                        await self._socket.tell("tool", name=use["name"])
                case events.BidiBargeInEvent():
                    await self._socket.tell("interrupted")
                case events.BidiResponseStopEvent():
                    await self._socket.tell("turn_end", pending=event["pending"])
                case MorpheusError():
                    self._report.warnings.append(event)
                    await self._socket.tell("warning", code=event.code, message=event.message)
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


def _error_for_caller(error: BaseException) -> MorpheusError:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MorpheusError):
        return error
    if isinstance(error, TimeoutError):
        return MorpheusError("deadline", "The call was not set up in time. Call again.")
    logger.error("The call failed", exc_info=error)
    named = for_caller("Nova Sonic", type(error).__name__)  # its SDK has a class for each code
    if named.code == "not_configured":
        check = "Check voice.model and voice.speaker, and that the stage's region has the model."
        return MorpheusError(named.code, f"{named} {check}")
    return named
