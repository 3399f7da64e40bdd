from importlib import import_module

import pytest
from strands import vended_tools
from strands.tools.mcp import MCPClient

from agentcore.needs import needs_of
from agentcore.tools import add_numbers, create_hubspot_mcp, create_tavily_mcp, policy
from morpheus_llm.errors import MorpheusError
from morpheus_llm.tools.capabilities import Capability, declare

HUBSPOT = create_hubspot_mcp(client_id="a", client_secret="b", refresh_token="c")
TAVILY = create_tavily_mcp(api_key="d")
CONTAINED = {
    "tools": ["shell", "editor", "python_repl", "http_request"],
    "allowed_hosts": ["status.example"],
}


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    """Importing strands_tools' python_repl makes a folder for its state."""
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "agents",
    [{}, {"dialler": CONTAINED}, {"researcher": {"tools": ["browser", "python_repl"]}}],
)
def test_safe_agents_pass(configure, agents):
    needs = needs_of(configure(agents=agents).settings, "us-east-1")
    assert Capability.RUNS_CODE_IN_CONTAINER not in needs.capabilities
    assert (Capability.USES_CODE_INTERPRETER in needs.capabilities) == bool(agents)
    assert (Capability.USES_BROWSER in needs.capabilities) == ("researcher" in agents)


@pytest.mark.parametrize(
    ("agent", "tool", "names"),
    [
        ("dialler", "browser", r"CRM data \(HubSpot\).*hosts \(browser\)"),
        ("sales_rep", "tavily", r"CRM data \(HubSpot, seller_score\).*hosts \(Tavily\)"),
        ("researcher", "seller_score", r"CRM data \(seller_score\).*hosts \(Tavily\)"),
    ],
)
def test_crm_data_and_the_open_web_are_kept_apart(configure, agent, tool, names):
    with pytest.raises(MorpheusError, match=f"Agent {agent} holds {names}"):
        needs_of(configure(agents={agent: {"tools": [tool]}}).settings, "us-east-1")


@pytest.mark.parametrize("name", ["shell", "editor", "python_repl"])
def test_host_tools_are_known_in_every_form_that_strands_takes(name):
    module = import_module(f"strands_tools.{name}")
    for form in (module, getattr(module, name), module.__name__, module.__file__, [[module]]):
        with pytest.raises(MorpheusError, match=rf"\(Tavily\).*in the container \(.*{name}"):
            policy.check("mine", [TAVILY, form])
    policy.check("mine", [add_numbers, module])


def test_renaming_a_host_tool_does_not_hide_it():
    with pytest.raises(MorpheusError, match=r"in the container \(harmless\)"):
        policy.check("mine", [HUBSPOT, vended_tools.make_shell(name="harmless")])


def test_an_open_http_tool_is_refused_beside_the_crm():
    for tool in (import_module("strands_tools.http_request"), vended_tools.http_request):
        with pytest.raises(MorpheusError, match=r"arbitrary hosts \(.*http_request\)"):
            policy.check("mine", [HUBSPOT, tool])


def test_an_mcp_server_reaches_any_host_until_it_is_declared():
    server = MCPClient(lambda: None)
    with pytest.raises(MorpheusError, match=r"arbitrary hosts \(MCPClient\)"):
        policy.check("mine", [HUBSPOT, server])
    policy.check("mine", [HUBSPOT, declare(server, Capability.READS_OUTSIDERS)])
