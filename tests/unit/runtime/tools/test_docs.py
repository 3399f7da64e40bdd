"""The examples in docs/personas.md, docs/voice.md and docs/security.md."""

import re
import shutil
from pathlib import Path

import pytest
from strands import tool

from agentcore import tools
from agentcore.voice.call_socket import Start
from morpheus_cdk.stages import load_stage
from morpheus_llm.errors import MorpheusError
from tests.needs import needs_of
from tests.unit.runtime.tools.conftest import write_files

ROOT = Path(__file__).parents[4]


def examples(page, language):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture
def registries():
    """Takes back what an example registers."""
    before = {**tools.PERSONA_TOOL_FACTORIES}, {**tools.NAMED_TOOL_FACTORIES}
    yield
    for registry, entries in zip(
        (tools.PERSONA_TOOL_FACTORIES, tools.NAMED_TOOL_FACTORIES), before, strict=True
    ):
        registry.clear()
        registry.update(entries)


def test_the_recall_lookup_is_a_folder_a_factory_and_an_entry(
    use_tools, configure, corpora, registries
):
    exec(examples("personas", "python")[0], {"__name__": "example"})
    with pytest.raises(MorpheusError, match="fleet_driver: There is no corpus tsb-recalls"):
        needs_of(configure().settings, "us-east-1")
    corpora({"tsb-recalls/brakes.md": examples("personas", "markdown")[0]})
    needs_of(configure().settings, "us-east-1")
    [found] = use_tools(("recall_lookup", {"query": "brakes"}), persona="fleet_driver")
    assert found.startswith("Source: tsb-recalls/brakes.md\nRecall 24V-118")


def test_a_factory_knows_its_caller(use_tools, configure, registries):
    def make_quota_tool(ctx, config):
        return tool(name="quota", description="The quota.")(lambda: f"40 for {ctx.tenant_id}")

    tools.NAMED_TOOL_FACTORIES["quota"] = make_quota_tool
    configure(agents={"sales_rep": {"tools": ["quota"]}})
    assert use_tools(("quota", {}), tenant_id="acme") == ["40 for acme"]


@pytest.mark.parametrize(
    "settings",
    [block for page in ("personas", "voice", "security") for block in examples(page, "toml")],
    ids=lambda block: block.splitlines()[0],
)
def test_each_stage_example_does_what_its_page_says(settings, tmp_path):
    shutil.copytree(ROOT / "cdk/stages", tmp_path / "cdk/stages")
    write_files(tmp_path, {"cdk/stages/example.toml": settings})
    stage = load_stage("example", project=tmp_path)
    if "tavily" in settings:
        with pytest.raises(MorpheusError, match=re.escape(examples("security", "text")[0].strip())):
            needs_of(stage, stage.region)
    else:
        assert needs_of(stage, stage.region).models


def test_the_first_frame_of_a_call_is_valid():
    assert Start.model_validate_json(examples("voice", "json")[0]).actor_id == "ann"
