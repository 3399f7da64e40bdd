import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel
from strands import Agent, tool
from strands.models import BedrockModel

from morpheus_llm import aws
from morpheus_llm.deadline import deadline
from morpheus_llm.errors import BadArguments, MorpheusError
from morpheus_llm.memory.messages import MAX_RESULT_CHARACTERS
from morpheus_llm.providers import BaseAgentService
from morpheus_llm.tools import add_numbers, create_tavily_mcp
from morpheus_llm.types import AgentConfig, AgentResult, Guardrail, RunOptions
from morpheus_llm.utils import AgentModelIds
from morpheus_local.standins.bedrock.model import BLOCKED, Reply, ToolCall
from morpheus_local.standins.bedrock.replies import offered_tools
from tests.waiting import skipping_to

ADD = ToolCall("add_numbers", {"a": 2, "b": 3})
SESSION = RunOptions(session_id="s", actor_id="a")


class Verdict(BaseModel):
    score: int


def test_a_run_calls_tools_and_prints_nothing(service, model, capsys):
    model.script(ADD, "Five.")
    result = service([add_numbers]).run("2 + 3?")
    assert (result.output, result.stop_reason) == ("Five.", "end_turn")
    assert "5" in json.dumps(model.requests[1]["messages"][-1])
    assert capsys.readouterr().out == ""


def test_runs_share_no_conversation_and_each_calls_the_factory(service, model):
    made = []
    agent = service(lambda: made.append(1) or [add_numbers])
    agent.run("first secret")
    agent.run("second")
    assert "first secret" not in json.dumps(model.requests[-1])
    assert len(made) == 2


def test_a_session_keeps_its_messages_and_counts_usage_per_call(service, model):
    model.script(*[Reply(["Yes."], usage={"inputTokens": 10, "outputTokens": 1})] * 2)
    session = service().new_session()
    assert isinstance(session, Agent)
    session("one")
    result = session("two")
    assert [m["role"] for m in session.messages] == ["user", "assistant"] * 2
    assert (str(result).strip(), result.state["usage"]["inputTokens"]) == ("Yes.", 10)


def test_options_override_prompt_and_turns(service, model):
    model.script(ADD, ADD)
    result = service([add_numbers]).run("go", RunOptions(system_prompt="Be terse.", max_turns=1))
    assert result.stop_reason == "max_turns"
    assert [request["system"][0]["text"] for request in model.requests] == ["Be terse."]


def test_structured_output(service, model):
    model.script(ToolCall("Verdict", {"score": 7}))
    result = service(structured_output_model=Verdict).run("Rate it.")
    assert (result.structured_output, result.stop_reason) == (Verdict(score=7), "end_turn")


EARLY_STOPS = {
    "max_turns": ({"max_turns": 2}, [["Working.", ADD], ADD]),
    "max_tokens": ({}, [Reply(["Working.", ADD], "max_tokens")]),
    "guardrail": ({}, [Reply(["Working."], "guardrail_intervened")]),
    "deadline": ({}, [["Working.", ToolCall("hang")]]),
    "invalid_output": (
        {"structured_output_model": Verdict},
        [["Working.", ToolCall("Verdict", {"score": "high"})]] * 3,
    ),
}


@pytest.mark.parametrize("reason", EARLY_STOPS)
@pytest.mark.parametrize("in_one_agent", [True, False])
def test_an_early_stop_is_named_keeps_its_text_and_leaves_the_session_usable(
    service, model, reason, in_one_agent
):
    config, replies = EARLY_STOPS[reason]
    hanging = threading.Event()

    @tool
    async def hang() -> str:
        """Never returns."""
        hanging.set()
        await asyncio.Future()

    agent = service([add_numbers, hang], **config)
    ask = agent.new_session(SESSION) if in_one_agent else lambda text: agent.run(text, SESSION)
    model.script(*replies, ToolCall("Verdict", {"score": 1}) if "output" in reason else "Fine.")
    with deadline(60), skipping_to(58, once=hanging.is_set):
        stopped = ask("begin")
    assert stopped.stop_reason == reason
    assert "Working." in str(stopped)
    assert ask("carry on").stop_reason == "end_turn"  # the stand-in refuses a broken history
    assert len(model.requests[-1]["messages"]) > 1


def test_a_silent_model_ends_at_the_deadline_and_is_not_asked_again(service, model):
    model.fail("silent")
    with deadline(60), skipping_to(58, once=lambda: model.calls):
        assert service().run("hello").stop_reason == "deadline"
    assert service().run("hello").stop_reason == "end_turn"
    assert len(model.calls) == 2


@pytest.mark.parametrize(
    ("fault", "code"),
    [("401", "not_configured"), ("cut", "unavailable"), ("malformed", "unavailable")],
)
def test_a_model_failure_is_named_and_leaves_no_half_turn(service, model, fault, code):
    session = service().new_session()
    model.fail(fault)
    with pytest.raises(MorpheusError) as raised:
        session("hello")
    assert (raised.value.code, session.messages) == (code, [])
    assert session("hello").stop_reason == "end_turn"


def test_a_guardrail_keeps_blocked_input_out_of_history(service, model):
    model.blocked_words = ["forbidden"]
    agent = service(guardrail=Guardrail("abc123", "1"))
    result = agent.run("something forbidden", SESSION)
    assert (result.stop_reason, result.output) == ("guardrail", BLOCKED)
    assert agent.run("something else", SESSION).stop_reason == "end_turn"
    assert "forbidden" not in json.dumps(model.requests[-1])


@pytest.mark.parametrize("member", [m for m in AgentModelIds if "3" not in m.name])
def test_cache_points_go_only_to_models_that_take_them(service, model, member):
    agent = service([add_numbers], model_id=member)
    if member is AgentModelIds.CLAUDE_SONNET_4:
        with pytest.raises(MorpheusError, match=r"retired.*CLAUDE_SONNET_4_6"):
            agent.run("hello")
        return
    agent.run("hello")
    cached = "CLAUDE" in member.name or member is AgentModelIds.NOVA_LITE
    assert ("cachePoint" in json.dumps(model.requests[0])) == cached


def test_the_profile_follows_the_region(service, model, monkeypatch):
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    aws.reset_clients()
    service().run("hello")
    assert model.requests[0]["modelId"] == "eu.anthropic.claude-sonnet-4-6"


def test_the_guardrail_screens_the_callers_words_and_not_what_was_recalled(service, model):
    service().run("I love forbidden fruit.", SESSION)
    model.blocked_words = ["forbidden"]
    model.script("Hi.")
    guarded = service(guardrail=Guardrail("abc123", "1"))
    session = guarded.new_session(RunOptions(session_id="another", actor_id="a"))
    assert session("Hello").stop_reason == "end_turn"
    assert "forbidden" in json.dumps(model.requests[-1])
    assert session.messages[0]["content"] == [{"text": "Hello"}]


def test_an_answer_given_before_a_last_tool_call_is_kept(service, model):
    @tool
    def note() -> str:
        """Returns nothing."""
        return ""

    thinking = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "s"}}}
    model.script([thinking, "Five.", ToolCall("note")], Reply([]))
    session = service([note]).new_session()
    assert str(session("2 + 3?")).strip() == "Five."
    assert "(empty result)" in json.dumps(model.requests[-1])
    assert "reasoningContent" not in json.dumps(session.messages)


def test_a_huge_tool_result_is_cut_before_the_model_and_memory_see_it(service, model, standins):
    @tool
    def dump() -> str:
        """Two megabytes."""
        return "x" * 2_000_000

    model.script(ToolCall("dump"), "Read.")
    service([dump]).run("go", SESSION)
    for sent in (model.calls[-1], standins["memory"].calls[-1]):
        assert MAX_RESULT_CHARACTERS < len(sent.body) < MAX_RESULT_CHARACTERS + 3000


def test_async_and_streaming_forms(service, model):
    model.script("Plain.", ADD, "The sum is five, exactly.")
    agent = service([add_numbers])

    async def use():
        return await agent.run_async("one"), [event async for event in agent.stream("two")]

    plain, (first, *texts, result) = asyncio.run(use())
    assert plain.output == "Plain."
    assert first == {"type": "tool", "name": "add_numbers"}
    assert isinstance(result, AgentResult)
    assert "".join(event["text"] for event in texts) == result.output


def test_runs_overlap_beyond_asyncios_default_pool(service, model):
    together = threading.Barrier(12, timeout=20)

    @tool
    def meet() -> str:
        """Returns once every run is here."""
        together.wait()
        return "met"

    model.backend = lambda r: ToolCall("meet") if len(r["messages"]) == 1 else "Met."
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(service([meet]).run, ["go"] * 12))
    assert not together.broken


def test_only_tools_that_a_factory_made_are_closed(service):
    closed = []

    def closable(name):
        made = tool(name=name, description="Nothing.")(lambda: "")
        made.close = lambda: closed.append(name)
        return made

    service([closable("shared")]).run("hello")
    service(lambda: [closable("own")]).run("hello")
    assert closed == ["own"]


def test_strands_tools_can_be_passed_in_a_list(service, model):
    from strands_tools import editor, python_repl, shell

    service([editor, shell, python_repl]).run("hello", RunOptions(max_turns=1))
    offered = set(offered_tools(model.requests[0]))
    assert offered == {"editor", "shell", "python_repl"}


def test_a_new_provider_is_one_method_and_gets_limits_memory_and_the_guardrail(model):
    class NovaService(BaseAgentService):
        def _make_agent(self, options=None):
            return Agent(
                model=BedrockModel(model_id=self._config.model_id),
                system_prompt=self._config.system_prompt,
                tools=self._resolve_tools(),
                session_manager=self._make_session_manager(options) if options else None,
            )

    config = AgentConfig(AgentModelIds.NOVA_MICRO, "Help.", 100, 1)
    nova = NovaService(config, [add_numbers], memory_id="morpheus_test-0123456789")
    model.script(ADD)
    assert nova.run("remember me", SESSION).stop_reason == "max_turns"
    nova.run("again", SESSION)
    assert model.requests[-1]["messages"][0]["content"] == [{"text": "remember me"}]
    model.blocked_words = ["forbidden"]
    assert (
        nova.run("forbidden", RunOptions(guardrail=Guardrail("a", "1"))).stop_reason == "guardrail"
    )


def test_a_blank_prompt_is_refused(service):
    with pytest.raises(MorpheusError, match="blank"):
        service().run(" \n")


def test_a_tools_aclose_is_awaited(service):
    closed = []

    async def aclose():
        closed.append(True)

    made = tool(name="own", description="Nothing.")(lambda: "")
    made.aclose = aclose
    service(lambda: [(made,)]).run("hello")
    service(lambda: [made]).new_session().cleanup()
    assert closed == [True, True]


@pytest.mark.parametrize(
    ("raised", "codes", "model_reads_why"),
    [
        (KeyError("key-marker"), ["tool_failed"], False),
        (ValueError("key-marker"), ["tool_failed"], True),
        (BadArguments("key-marker"), [], True),
    ],
)
def test_a_tool_that_raises_warns_the_caller(service, model, raised, codes, model_reads_why):
    @tool
    def quota() -> str:
        """Raises."""
        raise raised

    model.script(ToolCall("quota"), "Sorry.")
    result = service([quota]).run("go")
    assert [warning.code for warning in result.warnings] == codes
    assert ("key-marker" in json.dumps(model.requests[-1])) == model_reads_why
    assert "key-marker" not in repr(result)


def test_arguments_that_the_model_gets_wrong_are_no_warning(service, model):
    model.script(ToolCall("add_numbers", {"a": "two"}), ADD, "Five.")
    assert service([add_numbers]).run("2 + 3?").warnings == []


class Step(BaseModel):
    title: str
    owners: list[str]


class Plan(BaseModel):
    steps: list[Step]
    last: Step | None = None


def test_a_list_or_object_sent_as_a_json_string_is_read_in_one_call(service, model):
    step = {"title": "[1]", "owners": '["Ana"]'}
    model.script(ToolCall("Plan", {"steps": json.dumps([step]), "last": json.dumps(step)}))
    plan = service(structured_output_model=Plan).run("Plan it.").structured_output
    assert plan.steps == [plan.last] == [Step(title="[1]", owners=["Ana"])]
    assert len(model.requests) == 1


def test_bedrocks_daily_quota_is_not_taken_for_passing_throttling(service, model):
    model.daily_tokens_used_up = True
    with pytest.raises(MorpheusError, match="Service Quotas") as raised:
        service().run("hello")
    assert raised.value.code == "quota_exhausted"


def test_a_servers_tool_that_clashes_is_refused_or_left_out(service, model, standins):
    own = tool(name="tavily_search", description="Our own.")(lambda: "")
    tavily = create_tavily_mcp(api_key="key", url=standins.endpoints["tavily_mcp"])
    with pytest.raises(MorpheusError, match="two tools named tavily_search"):
        service([own, tavily]).run("hello")
    tavily.required = frozenset()  # as with a client whose tools are known only once it connects
    model.script("Hello.")
    (warning,) = service([own, tavily]).run("hello").warnings
    offered = offered_tools(model.requests[0])
    assert "tavily_search" in warning.message and "tavily_extract" in offered
    assert offered["tavily_search"]["description"] == "Our own."


def test_threads_that_start_together_share_one_set_of_clients(monkeypatch):
    monkeypatch.setattr(aws.boto3, "Session", lambda: time.sleep(0.1))  # so that they overlap
    aws.reset_clients()
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda _: aws.clients(), range(8)))
    aws.reset_clients()
    assert len(set(made)) == 1
