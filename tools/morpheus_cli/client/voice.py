"""The caller's end of the runtime's /ws."""

import asyncio
import json
import wave
from collections.abc import Callable
from contextlib import ExitStack, aclosing, suppress
from pathlib import Path
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from morpheus_cdk.settings.stage import START_SECONDS
from morpheus_cli.audio import SAMPLE_RATE, Microphone, Recordings
from morpheus_llm.errors import MorpheusError

type Device = Microphone | Recordings
type Show = Callable[[dict[str, Any]], None]


def call(
    url: str,
    headers: dict[str, str],
    caller: dict[str, str | None],
    device: Device,
    save: Path | None,
    show: Show,
) -> None:
    """Returns when the device has no more to say, or on Ctrl-C."""

    async def converse(saved: wave.Wave_write | None) -> None:
        async with connect(url, additional_headers=headers, open_timeout=START_SECONDS) as socket:
            await socket.send(json.dumps({"type": "start", **caller}))
            show(_event(await socket.recv()))
            async with asyncio.TaskGroup() as group:
                speaking = group.create_task(_speak(socket, device))
                await _listen(socket, device, saved, show)
                if not speaking.done() or not speaking.result():
                    raise MorpheusError("unavailable", "The runtime hung up. Call again.")

    with ExitStack() as opened, suppress(KeyboardInterrupt):
        saved = None
        if save:
            saved = opened.enter_context(wave.open(opened.enter_context(save.open("wb")), "wb"))
            saved.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        try:
            asyncio.run(converse(saved))
        except ExceptionGroup as group:
            raise _named(group.exceptions[0]) from None
        except (WebSocketException, OSError) as error:
            raise _named(error) from error


async def _speak(socket: ClientConnection, device: Device) -> bool:
    """Whether everything was said. If the line closed first, `_listen` learns why."""
    with suppress(ConnectionClosed):
        async with aclosing(device.frames()) as frames:
            async for frame in frames:
                await socket.send(frame)
        await socket.send(json.dumps({"type": "stop"}))
        return True
    return False


async def _listen(
    socket: ClientConnection, device: Device, saved: wave.Wave_write | None, show: Show
) -> None:
    async for frame in socket:
        if isinstance(frame, bytes):
            device.play(frame)
            if saved:
                saved.writeframes(frame)
        else:
            event = _event(frame)
            device.notice(event)
            show(event)


def _event(frame: str | bytes) -> dict[str, Any]:
    event: dict[str, Any] = json.loads(frame)
    if event["type"] == "error":
        raise MorpheusError(event["code"], event["message"])
    return event


def _named(error: Exception) -> Exception:
    if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
        return MorpheusError(
            "forbidden",
            "The runtime refused the call. It needs a fresh token in MORPHEUS_TOKEN, or under IAM"
            " the permission bedrock-agentcore:InvokeAgentRuntimeWithWebSocketStream.",
        )
    if isinstance(error, WebSocketException | OSError):
        return MorpheusError("unavailable", f"The call failed ({error}). See `morpheus logs`.")
    return error
