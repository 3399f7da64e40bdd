"""Modules that add tools, personas and workflows to the registries as they are imported."""

from functools import cache
from importlib import import_module

from agentcore.config.settings import RuntimeSettings

SHIPPED = ("agentcore.personas", "agentcore.dialler.extension")
HOW_TO_ADD_A_MODULE = (
    "List a module of your own in `extensions`. For a package, run `uv add --group extensions NAME`"
    " and then `uv run python -m morpheus_cdk.requirements`."
)


def names(settings: RuntimeSettings) -> tuple[str, ...]:
    web = ["agentcore.web.extension"] if settings.web.enabled else []
    return (*SHIPPED, *web, *settings.extensions)


def load(settings: RuntimeSettings | None = None) -> None:
    for name in names(settings) if settings else SHIPPED:
        _import(name)


_import = cache(import_module)
