"""Answer Converse requests with a real model: Bedrock itself, or an OpenAI-compatible server."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import boto3
import httpx2
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from morpheus_local.standins.aws.api import AwsError
from morpheus_local.standins.bedrock.replies import (
    Reply,
    ToolCall,
    offered_tools,
    parts,
    text_of,
)
from morpheus_local.standins.service import Json

type Backend = Callable[[Json], Reply]

TIMEOUT_SECONDS = 840


def bedrock(**client_arguments: Any) -> Backend:
    config = Config(read_timeout=TIMEOUT_SECONDS, retries={"total_max_attempts": 1})
    client = boto3.Session().client("bedrock-runtime", config=config, **client_arguments)

    def answer(request: Json) -> Reply:
        # The stage's guardrail exists only on this machine.
        request = {key: value for key, value in request.items() if key != "guardrailConfig"}
        try:
            reply = client.converse(**request)
        except ClientError as error:
            found, status = error.response["Error"], error.response["ResponseMetadata"]
            raise AwsError(found["Message"], found["Code"], status["HTTPStatusCode"]) from None
        except BotoCoreError as error:
            raise AwsError(str(error), "ServiceUnavailableException", 503) from None
        return Reply(reply["output"]["message"]["content"], reply["stopReason"], reply["usage"])

    return answer


def openai(url: str, model: str, key: str = "") -> Backend:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    client = httpx2.Client(base_url=url, headers=headers, timeout=TIMEOUT_SECONDS)

    def answer(request: Json) -> Reply:
        try:
            response = client.post("chat/completions", json=_chat_request(model, request))
            return _reply(response.raise_for_status().json())
        except (httpx2.HTTPError, ValueError, LookupError) as error:
            raise AwsError(f"{url} gave no answer: {error}", "ModelErrorException", 424) from None

    return answer


def _chat_request(model: str, request: Json) -> Json:
    body: Json = {"model": model, "messages": list(_messages(request))}
    if limit := request.get("inferenceConfig", {}).get("maxTokens"):
        body["max_tokens"] = limit
    specs, choice = offered_tools(request), request.get("toolConfig", {}).get("toolChoice", {})
    if "tool" in choice:  # llama.cpp ignores a choice that names a tool, so offer no other
        specs = {choice["tool"]["name"]: specs[choice["tool"]["name"]]}
    if specs:
        functions = [
            {
                "name": name,
                "description": spec.get("description", ""),
                "parameters": spec["inputSchema"]["json"],
            }
            for name, spec in specs.items()
        ]
        body["tools"] = [{"type": "function", "function": function} for function in functions]
        if choice.keys() & {"tool", "any"}:
            body["tool_choice"] = "required"
    return body


def _messages(request: Json) -> Iterator[Json]:
    if system := text_of(request.get("system", [])):
        yield {"role": "system", "content": system}
    for message in request["messages"]:
        for result in parts(message, "toolResult"):
            content = text_of(result["content"])
            yield {"role": "tool", "tool_call_id": result["toolUseId"], "content": content}
        calls = [
            {
                "id": use["toolUseId"],
                "type": "function",
                "function": {"name": use["name"], "arguments": json.dumps(use["input"])},
            }
            for use in parts(message, "toolUse")
        ]
        if (text := text_of(message["content"])) or calls:
            turn = {"role": message["role"], "content": text}
            yield turn | ({"tool_calls": calls} if calls else {})


def _reply(completion: Json) -> Reply:
    choice = completion["choices"][0]
    text, calls = choice["message"].get("content"), choice["message"].get("tool_calls") or []
    blocks: list[str | ToolCall] = [text] if text else []
    for function in (call["function"] for call in calls):
        blocks.append(ToolCall(function["name"], json.loads(function["arguments"] or "{}")))
    usage = None
    if used := completion.get("usage"):
        usage = {"inputTokens": used["prompt_tokens"], "outputTokens": used["completion_tokens"]}
    return Reply(blocks, "max_tokens" if choice.get("finish_reason") == "length" else None, usage)
