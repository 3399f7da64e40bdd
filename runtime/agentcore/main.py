"""The runtime's entry point."""

import gc
import os


def main() -> None:
    # Start-up makes many objects and no garbage, and collecting would scan them again and again.
    gc.disable()
    from agentcore.app import create_app
    from agentcore.logs import configure_logging
    from agentcore.warm_up import warm_up

    app = create_app()
    configure_logging()
    warm_up()
    gc.freeze()
    gc.enable()
    host, port = os.environ.get("HOST", "0.0.0.0"), int(os.environ.get("PORT", "8080"))
    app.run(host=host, port=port, log_config=None)


if __name__ == "__main__":
    main()
