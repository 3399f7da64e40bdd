"""The shipped tool factories. Optional tools are imported only where they are switched on."""

from importlib import import_module
from typing import Any

from strands import tool

from agentcore.config.loader import AppConfig
from agentcore.session import SessionContext
from agentcore.tools.calculator import create_calculator
from agentcore.tools.mcp_servers import create_declared_mcp
from agentcore.tools.sub_agent import SubAgentConfig, make_sub_agent_tool
from morpheus_llm import tools
from morpheus_llm.errors import BadArguments, MorpheusError
from morpheus_llm.tools.capabilities import Capability, declare
from morpheus_sales.identity import address_keys
from morpheus_sales.scores import load_score

PLAYBOOK = SubAgentConfig(
    name="search_playbook",
    description="Search the sales playbook: discovery, qualification, pricing and follow-up."
    " Call this when the rep asks how we sell or what to do next.",
    corpus_subdir="playbook",
)
OBJECTIONS = SubAgentConfig(
    name="search_objections",
    description="Find agreed answers to a buyer's objection about price, timing, rivals or risk."
    " Call this when the rep quotes or expects pushback.",
    corpus_subdir="objections",
)


def make_playbook_tool(ctx: SessionContext, config: AppConfig) -> Any:
    return make_sub_agent_tool(PLAYBOOK, ctx=ctx)


def make_objections_tool(ctx: SessionContext, config: AppConfig) -> Any:
    return make_sub_agent_tool(OBJECTIONS, ctx=ctx)


def make_corpus_tool(corpus: str, ctx: SessionContext, config: AppConfig) -> Any:
    description = f"Search the company's '{corpus}' documents for passages, with their sources."
    return make_sub_agent_tool(SubAgentConfig(f"search_{corpus}", description, corpus), ctx=ctx)


def make_add_numbers_tool(ctx: SessionContext, config: AppConfig) -> Any:
    return tools.add_numbers


def make_hubspot_tools(ctx: SessionContext, config: AppConfig) -> Any:
    return tools.create_hubspot_mcp(
        client_id=config.hubspot_client_id,
        client_secret=config.hubspot_client_secret,
        refresh_token=config.hubspot_refresh_token,
        url=config.settings.endpoints.hubspot_mcp,
        token_url=config.settings.endpoints.hubspot_token,
    )


def make_tavily_tools(ctx: SessionContext, config: AppConfig) -> Any:
    return tools.create_tavily_mcp(
        api_key=config.tavily_api_key, url=config.settings.endpoints.tavily_mcp
    )


def make_seller_score_tool(ctx: SessionContext, config: AppConfig) -> Any:
    @tool
    def seller_score(company: str) -> str:
        """Get a company's stored seller score, tier and the reasons for it.

        Args:
            company: The company's domain, website or storefront, or an email address there.
        """
        if not address_keys(company):
            raise BadArguments("Give the company's own domain, not its name.")
        score = load_score(config.table_name, company)
        return score.model_dump_json() if score else f"{company} has not been scored."

    # The reasons are drawn from web pages.
    return declare(seller_score, Capability.HOLDS_CRM_DATA, Capability.READS_OUTSIDERS)


# A persona with either of these may open the web app's CRM and seller screens.
declare(make_hubspot_tools, Capability.HOLDS_CRM_DATA)
declare(make_seller_score_tool, Capability.HOLDS_CRM_DATA)


def make_shell_tool(ctx: SessionContext, config: AppConfig) -> Any:
    return _sandbox_of(ctx).shell_tool()


def make_editor_tools(ctx: SessionContext, config: AppConfig) -> Any:
    return _sandbox_of(ctx).editor_tools()


def make_python_repl_tool(ctx: SessionContext, config: AppConfig) -> Any:
    return _sandbox_of(ctx).python_tool()


def _sandbox_of(ctx: SessionContext) -> Any:
    from morpheus_llm.tools.sandbox import CodeInterpreter

    # The persona is part of the owner, or a file could carry CRM data to an agent on the web.
    return CodeInterpreter(owner=(ctx.tenant_id, ctx.actor_id, ctx.session_id, ctx.persona))


def make_http_request_tool(ctx: SessionContext, config: AppConfig) -> Any:
    from morpheus_llm.tools.http_request import create_http_request

    hosts = config.persona(ctx.persona).allowed_hosts
    if not hosts:
        raise MorpheusError(
            "not_configured",
            f"http_request needs the hosts it may reach. Set agents.{ctx.persona}.allowed_hosts.",
        )
    return create_http_request(hosts)


def make_browser_tool(ctx: SessionContext, config: AppConfig) -> Any:
    try:
        return tools.create_agentcore_browser()
    except ImportError as error:
        raise MorpheusError("not_configured", str(error)) from error


def make_mcp_tools(name: str, ctx: SessionContext, config: AppConfig) -> Any:
    server = config.settings.mcp_servers[name]
    return create_declared_mcp(name, server, config.secret(server.secret) if server.secret else "")


def make_calculator_tool(ctx: SessionContext, config: AppConfig) -> Any:
    return create_calculator()


def make_current_time_tool(ctx: SessionContext, config: AppConfig) -> Any:
    """Synthesis sees the import, and bundles `strands-agents-tools`."""
    return import_module("strands_tools.current_time")
