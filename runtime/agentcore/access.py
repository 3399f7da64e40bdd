"""Which workflows a caller may run, and as which of their personas."""

from dataclasses import replace

from agentcore.config.loader import AppConfig
from agentcore.session import SessionContext
from agentcore.tools import holds_crm_tools
from agentcore.workflows import WORKFLOWS
from morpheus_llm.errors import MorpheusError


def why_refused(
    config: AppConfig, persona: str, workflow: str, from_page: bool = False
) -> str | None:
    """Why the persona may not run the workflow, if it may not."""
    kind = WORKFLOWS[workflow]
    right = kind.goes_with or workflow
    settings = config.persona(persona)
    # A stage's own workflow may have been written for trusted backends, so `all` is not enough.
    needs_naming = from_page and not kind.__module__.startswith("agentcore.")
    if not settings.may_run(right) or (needs_naming and right not in settings.workflows):
        remedy = f"list {right} in agents.{persona}.workflows"
    elif kind.needs_crm_tools(from_page) and not holds_crm_tools(persona, config):
        remedy = f"give it CRM tools: list hubspot in agents.{persona}.tools"
    else:
        return None
    return f"Persona {persona} may not run {workflow}. To allow it, {remedy}."


def personas_for(workflow: str, ctx: SessionContext, config: AppConfig) -> list[str]:
    """Those of the caller's personas that may run it, in the token's order."""
    held = ctx.personas or (ctx.persona,)
    return [each for each in held if not why_refused(config, each, workflow, ctx.from_page)]


def admitted(workflow: str, ctx: SessionContext, config: AppConfig) -> SessionContext:
    """The caller as the persona that they chose, or else as their first that may run it."""
    if not ctx.chose_persona and (allowed := personas_for(workflow, ctx, config)):
        return replace(ctx, persona=allowed[0])
    if why := why_refused(config, ctx.persona, workflow, ctx.from_page):
        raise MorpheusError("forbidden", why)
    return ctx
