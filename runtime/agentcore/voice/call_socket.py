"""The WebSocket of a call: binary frames are audio, text frames are JSON."""

import asyncio
import json
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from agentcore.server.identity import Caller
from agentcore.server.validation import parse
from morpheus_llm.errors import MorpheusError

SAMPLE_RATE: Literal[16000] = 16000  # 16-bit mono PCM, both ways
QUIET_SECONDS = 50.0

# AgentCore closes a socket that exceeds 250 frames in a second, or a frame size that its pages give
# as both 32 KB and 64 KB. So we send frames for the lower figure, and take them for the higher.
MAX_FRAME_BYTES = 64_000
_FRAME_SECONDS = 1 / 200
_AUDIO_BYTES = 30_000
_TEXT_CHARACTERS = 2500  # JSON can take twelve bytes for one


class Start(Caller):
    model_config = ConfigDict(extra="forbid")

    type: Literal["start"]


class Stop(BaseModel):
    type: Literal["stop"]


class CallSocket:
    def __init__(self, websocket: WebSocket) -> None:
        self._websocket = websocket

    async def read_start(self) -> Start | None:
        """None if the caller has gone."""
        frame = await self._read()
        if frame is None:
            return None
        if isinstance(frame, bytes):
            raise MorpheusError("invalid_input", 'Send {"type": "start"} before any audio.')
        return parse(Start, frame.encode())

    async def read_audio(self) -> bytes | None:
        """The next audio, or None when the caller has gone or asks to stop."""
        frame = await self._read()
        if frame is None:
            return None
        if isinstance(frame, str):
            parse(Stop, frame.encode())
            return None
        if not frame or len(frame) % 2:
            raise MorpheusError("invalid_input", "Send whole 16-bit samples in each audio frame.")
        return frame

    async def play(self, audio: bytes) -> None:
        for start in range(0, len(audio), _AUDIO_BYTES):
            await self._send(
                {"type": "websocket.send", "bytes": audio[start : start + _AUDIO_BYTES]}
            )

    async def show(self, role: str, text: str) -> None:
        for start in range(0, len(text), _TEXT_CHARACTERS):
            await self.tell("transcript", role=role, text=text[start : start + _TEXT_CHARACTERS])

    async def tell(self, kind: str, **fields: Any) -> None:
        await self._send({"type": "websocket.send", "text": json.dumps({"type": kind, **fields})})

    async def close(self) -> None:
        await self._send({"type": "websocket.close"})

    async def _send(self, message: Message) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # the caller has gone, as `_read` finds
            await self._websocket.send(message)
            await asyncio.sleep(_FRAME_SECONDS)

    async def _read(self) -> bytes | str | None:
        try:
            async with asyncio.timeout(QUIET_SECONDS):
                message = await self._websocket.receive()
        except TimeoutError as error:
            raise MorpheusError(
                "invalid_input",
                f"Nothing arrived for {QUIET_SECONDS:g} s. Keep sending audio, silence too.",
            ) from error
        if message["type"] == "websocket.disconnect":
            return None
        frame: bytes | str = message.get("text") or message.get("bytes") or b""
        if len(frame) > MAX_FRAME_BYTES:
            raise MorpheusError("too_large", f"Send at most {MAX_FRAME_BYTES:,} bytes in a frame.")
        return frame
