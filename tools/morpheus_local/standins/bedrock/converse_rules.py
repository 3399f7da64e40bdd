"""What Converse refuses beyond its API model. Each of these can ruin a stored session."""

from itertools import pairwise

from morpheus_llm.models import facts_of, foundation_model
from morpheus_local.standins.aws.api import AwsError, not_found
from morpheus_local.standins.bedrock.replies import offered_tools, parts, tokens
from morpheus_local.standins.service import Json

CONTEXT_TOKENS = 200_000
_SOURCE_REGIONS = {
    "us": ("us-east-", "us-west-", "ca-"),
    "us-gov": ("us-gov-",),
    "ca": ("ca-",),
    "eu": ("eu-",),
    "apac": ("ap-",),
    "jp": ("ap-northeast-1", "ap-northeast-3"),
    "au": ("ap-southeast-2", "ap-southeast-4", "ap-southeast-6"),
}


def check_request(request: Json, region: str) -> None:
    _check_model(request["modelId"], region)
    _check_turns(request.get("messages", []))
    _check_tool_turns(request)
    _check_tools(request)
    if "application-inference-profile/" not in request["modelId"]:  # its model is unknown here
        _check_cache_points(request)
    if tokens(request) > CONTEXT_TOKENS:
        raise AwsError("Input is too long for requested model.")


def _check_model(model_id: str, region: str) -> None:
    if facts_of(model_id).retired:
        raise not_found("This model version has reached the end of its life.")
    if model_id.startswith("anthropic."):
        raise AwsError(f"Invocation of {model_id} with on-demand throughput isn't supported.")
    prefix, facts = model_id.partition(".")[0], facts_of(model_id)
    is_known_profile = foundation_model(model_id) != model_id and any(facts.usd_per_million)
    is_missing = is_known_profile and prefix not in facts.geographies
    if is_missing or not region.startswith(_SOURCE_REGIONS.get(prefix, "")):
        raise AwsError("The provided model identifier is invalid.")


def _check_turns(messages: list[Json]) -> None:
    if not messages or messages[0]["role"] != "user":
        raise AwsError("A conversation must start with a user message.")
    if messages[-1]["role"] != "user":
        raise AwsError("The conversation must end with a user message.")
    if any(first["role"] == second["role"] for first, second in pairwise(messages)):
        raise AwsError("A conversation must alternate between user and assistant roles.")
    for index, message in enumerate(messages):
        if not message["content"]:
            raise AwsError(f"The content field in the Message object at messages.{index} is empty.")
        if any(not block["text"].strip() for block in message["content"] if "text" in block):
            raise AwsError(f"The text field in a ContentBlock at messages.{index} is blank.")


def _check_tool_turns(request: Json) -> None:
    awaited: list[str] = []
    for index, message in enumerate(request["messages"]):
        results = parts(message, "toolResult")
        if sorted(result["toolUseId"] for result in results) != sorted(awaited):
            raise AwsError(
                f"The toolResult blocks at messages.{index} must match the toolUse blocks of the"
                f" previous turn: {', '.join(awaited) or 'none'}."
            )
        if any(result.get("status") == "error" and not result["content"] for result in results):
            raise AwsError(f"The content of a failed toolResult at messages.{index} is empty.")
        uses = parts(message, "toolUse")
        if any(not isinstance(use["input"], dict) for use in uses):
            raise AwsError(f"The toolUse input at messages.{index} must be a JSON object.")
        if uses and "toolConfig" not in request:
            raise AwsError("The toolConfig field must be defined when using toolUse blocks.")
        awaited = [use["toolUseId"] for use in uses]


def _check_tools(request: Json) -> None:
    config, specs = request.get("toolConfig", {}), offered_tools(request)
    if len(specs) < sum("toolSpec" in tool for tool in config.get("tools", [])):
        raise AwsError("A tool is defined twice in toolConfig.tools.")
    for name, spec in specs.items():
        schema = spec["inputSchema"]["json"]
        if schema.keys() & {"anyOf", "oneOf", "allOf"}:
            raise AwsError(f"{name}: oneOf, allOf and anyOf are not supported at the top level.")
        if schema.get("type") != "object":
            raise AwsError(f"{name}: the type of inputSchema.json must be object.")
    forced = config.get("toolChoice", {}).keys() & {"any", "tool"}
    if forced and foundation_model(request["modelId"]).endswith(("sonnet-5-5", "opus-5-5")):
        raise AwsError('tool_choice: type "tool" and "any" are not supported for this model.')


def _check_cache_points(request: Json) -> None:
    model_id = request["modelId"]
    blocks = [*request.get("system", []), *(b for m in request["messages"] for b in m["content"])]
    in_tools = sum("cachePoint" in tool for tool in request.get("toolConfig", {}).get("tools", []))
    count = in_tools + sum("cachePoint" in block for block in blocks)
    if count > 4:
        raise AwsError(f"A maximum of 4 cache points may be provided. Found {count}.")
    if "claude" not in model_id and (in_tools or (count and not facts_of(model_id).caches)):
        raise AwsError("Malformed input request: extraneous key [cachePoint] is not permitted.")
