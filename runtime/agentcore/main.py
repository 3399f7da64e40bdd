"""The runtime's entry point."""

import gc
import os
import sys
from contextlib import suppress

from agentcore.server import LATE_IMPORTS, compile_ahead

# In the order that they are imported.
TRACING_MODULES = (
    "opentelemetry.instrumentation.auto_instrumentation",
    "amazon.opentelemetry.distro.aws_opentelemetry_configurator",
    "mcp",
)
SERVER_MODULES = (
    "agentcore.server.app",
    "agentcore.personas",
    "agentcore.dialler.extension",
    "agentcore.web.extension",
)


def main() -> None:
    # Start-up makes many objects and no garbage, and collecting would scan them again and again.
    gc.disable()
    # V2 starts once, and sessions begin from its snapshot. On V1, a caller is waiting now.
    caller_waits = os.environ.get("PLATFORM_VERSION") == "V1"
    if caller_waits:
        start_compiling_and_tracing()
    import uvicorn

    from agentcore.server.app import create_app
    from agentcore.server.logs import configure_logging
    from agentcore.server.warm_up import warm_up

    app = create_app()
    configure_logging()
    if not caller_waits:
        warm_up()
    gc.freeze()
    gc.set_threshold(20_000)  # a turn makes thousands of objects that die with it
    gc.enable()
    sys.setswitchinterval(0.0005)  # or /ping waits 5 ms for each busy thread
    host, port = os.environ.get("HOST", "0.0.0.0"), int(os.environ.get("PORT", "8080"))
    uvicorn.run(app, host=host, port=port, log_config=None, log_level="warning", access_log=False)


def start_compiling_and_tracing() -> None:
    """The bundle's launcher leaves tracing to us, so that its imports are compiled ahead too."""
    traced = os.environ.pop("START_TRACING", None)
    first = TRACING_MODULES if traced else ()
    with suppress(OSError):  # with no temporary folder, say, the start is only slower
        compile_ahead.start(sys.path[0], (*first, *SERVER_MODULES, *LATE_IMPORTS))
    if traced:
        from opentelemetry.instrumentation.auto_instrumentation import initialize

        initialize()


if __name__ == "__main__":
    main()
