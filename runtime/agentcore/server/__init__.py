"""The path of a request, from AgentCore's HTTP contract to a workflow and back."""

# What the first request would import, mostly from inside libraries.
LATE_IMPORTS = (
    "anyio._backends._asyncio",
    "encodings.idna",
    "httpcore2",
    "jwt",
    "phonenumbers.timezone",
    "strands._context_manager.context_manager",
)
