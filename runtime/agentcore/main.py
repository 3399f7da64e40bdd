"""The runtime's entry point."""

import gc
import os
import sys


def main() -> None:
    # Start-up makes many objects and no garbage, and collecting would scan them again and again.
    gc.disable()
    import uvicorn

    from agentcore.server.app import create_app
    from agentcore.server.logs import configure_logging
    from agentcore.server.warm_up import warm_up

    app = create_app()
    configure_logging()
    # V1 takes no snapshot, so a caller is waiting now, whose request may need little of this.
    if os.environ.get("PLATFORM_VERSION") != "V1":
        warm_up()
    gc.freeze()
    gc.set_threshold(20_000)  # a turn makes thousands of objects that die with it
    gc.enable()
    sys.setswitchinterval(0.0005)  # or /ping waits 5 ms for each busy thread
    host, port = os.environ.get("HOST", "0.0.0.0"), int(os.environ.get("PORT", "8080"))
    uvicorn.run(app, host=host, port=port, log_config=None, log_level="warning", access_log=False)


if __name__ == "__main__":
    main()
