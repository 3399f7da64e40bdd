import re
import tomllib
from pathlib import Path
from unittest import mock

import pytest

from agentcore.tools import NAMED_TOOL_FACTORIES
from agentcore.workflows import WORKFLOWS
from morpheus_sales.sellers.records import Status

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]


def blocks_of(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def run_examples(page):
    """A page's Python blocks run in order, as one module."""
    blocks = blocks_of(page, "python")
    assert blocks
    exec(compile("\n".join(blocks), page, "exec"), names := {"__name__": __name__})
    return names


@pytest.mark.parametrize("page", ["tools.md", "memory.md"])
def test_examples_run(page, aws, configure):
    run_examples(page)


def test_the_example_agent_and_provider_answer(aws, configure):
    names = run_examples("agents.md")
    assert names["news_agent"].run("Search for news of acme.example").warnings == []
    assert names["ColdService"](names["config"], []).run("Hello").stop_reason == "end_turn"


def test_the_tutorials_tool_passes_its_case(invoke, configure):
    stage, cases = map(tomllib.loads, blocks_of("tutorial.md", "toml"))
    (case,) = cases["case"]
    with mock.patch.dict(NAMED_TOOL_FACTORIES):
        run_examples("tutorial.md")
        stage["agents"]["coach"]["tools"].remove("quota")  # `morpheus init` writes that one
        configure(agents=stage["agents"], values=stage["values"])
        reply = invoke(case["payload"] | {"trial": True})
    assert reply["tools"] == case["tools"]
    assert case["contains"][0] in reply["output"]["text"]


def test_the_diagram_has_every_state_of_a_seller():
    (diagram,) = blocks_of("enrichment.md", "mermaid")
    assert set(re.findall(r"--> (\w+)", diagram)) == set(Status)


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text())
    assert set(listed) == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_example_workflow_runs_its_steps_in_one_session(invoke, standins):
    standins["model"].script("The contract is open.", "Dear Amara")
    with mock.patch.dict(WORKFLOWS):
        run_examples("workflows.md")
        reply = invoke({"workflow": "follow_up", "input": {"name": "EU launch"}})
    assert reply["output"] == {"body": "Dear Amara"}
    assert len(standins["model"].requests[1]["messages"]) == 3
    assert reply["usage"]["inputTokens"] == standins["model"].input_tokens


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
