"""Rebuilds the web app's page as it is edited, for CloudFront's stand-in to serve."""

import time
import uuid
from collections.abc import Callable
from typing import Literal

from morpheus_cdk.bundling import page
from morpheus_cdk.bundling.cache import cache_folder
from morpheus_llm.errors import MorpheusError
from morpheus_local.dev.watch import Watcher
from morpheus_local.standins.control import RemoteService

_QUIET_SECONDS = 0.05  # an editor may save in several steps


class PageEdits:
    def __init__(self, say: Callable[[Literal["reloaded", "refused"], str], None]) -> None:
        self._say, self._watcher = say, Watcher()
        # Not all of the folder, which may hold node_modules.
        self._watcher.watch({page.SOURCES / name.split("/")[0] for name in page.page_sources()})
        self._cloudfront: RemoteService | None = None
        self.is_edited = False

    def deployed(self, cloudfront: RemoteService) -> None:
        """Open pages then load what was deployed."""
        self._cloudfront, self.is_edited = cloudfront, False
        cloudfront.call("show_edit", uuid.uuid4().hex, {})

    def catch_up(self) -> None:
        """Serve or refuse every edit so far."""
        while self._cloudfront and self._watcher.has_changes():
            self._watcher.wait_for_quiet(_QUIET_SECONDS)
            started, saved = time.monotonic(), self._watcher.take_changes()
            try:
                files = page.build_page(page.page_sources(page.SOURCES), cache_folder())
            except (MorpheusError, OSError) as error:
                problem = f"{error}\nThe last good page keeps serving."
                self._cloudfront.call("show_problem", problem)
                self._say("refused", problem)
            else:
                self._cloudfront.call("show_edit", uuid.uuid4().hex, files)
                self.is_edited = True
                names = ", ".join(file.name for file in saved[:3])
                took = time.monotonic() - started
                self._say("reloaded", f"Rebuilt the page ({names}) in {took:.2f} s.")
