"""A brief's lines, as they are streamed."""

import json

import pytest
from pydantic import TypeAdapter

from agentcore.web.events import Event
from morpheus_local.standins.bedrock.replies import Reply, ToolCall

SAID = {
    "who": 'Amara runs "operations" at a shop that sells lamps.',
    "history": ["She asked about onboarding.", "She was offered $987,654."],
    "talking_points": ["Ask about the new warehouse.", "Agree on the next step."],
}


@pytest.fixture
def brief(rita, standins):
    """The `words` events, and the brief of the reply."""
    standins["hubspot"].load_samples()

    def brief(*replies):
        standins["model"].script(*replies)
        events = rita.stream("dialler", {"phone": "+44 20 7946 0958"})
        for event in events:
            TypeAdapter(Event).validate_python(event)
        facts, *words, reply = events
        assert facts["type"] == "facts" and all(each.pop("type") == "words" for each in words)
        final = reply["output"]["brief"]
        for each in words:
            assert each["who"] in (final["who"], facts["output"]["brief"]["who"])
            for name in ("history", "talking_points"):
                assert each[name] == final[name][: len(each[name])]
        return words, final

    return brief


def test_lines_come_whole_and_checked(brief):
    words, final = brief(ToolCall("CallBrief", SAID))
    assert len(words) > 1 and not words[0]["talking_points"]
    assert words[-1] == SAID | {"history": SAID["history"][:1]}
    assert final["dropped"] == 1 and "987" not in json.dumps(words)


def test_a_line_stays_when_the_model_starts_again(brief):
    unfinished = {"who": "Amara runs operations.", "history": ["She called.", "She wrote."]}
    _, final = brief(ToolCall("CallBrief", unfinished), ToolCall("CallBrief", SAID))
    assert {name: final[name] for name in SAID} == SAID | unfinished


def test_a_line_stays_when_the_model_is_cut_off(brief):
    words, final = brief(Reply([ToolCall("CallBrief", {"who": "Amara."})], "max_tokens"))
    assert words and final["who"] == "Amara." and "summary" in final["missing"]


def test_under_a_guardrail_words_wait_for_its_verdict(brief, guardrail):
    words, _ = brief(ToolCall("CallBrief", SAID))
    assert len(words) == 1
    words, final = brief(Reply([ToolCall("CallBrief", SAID)], "guardrail_intervened"))
    assert not words and not final["talking_points"]
