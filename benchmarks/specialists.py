"""A specialist's search over 10,000 passages, through the tool that the model calls."""

import itertools
import random
import statistics
import string
import tempfile
import time
from pathlib import Path
from unittest import mock

from agentcore.config.loader import load_config
from agentcore.session import SessionContext
from agentcore.tools import SubAgentConfig, make_sub_agent_tool, warm_up

FILES, PASSAGES_EACH, WORDS_EACH = 500, 20, 120
SEARCHES = 500


def measure() -> list[tuple[str, float, float | None, str]]:
    draw = random.Random(1)
    words = ["".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(30_000)]
    # Zipf's law, as in real text: queries hit words that most passages hold.
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def text(length: int) -> str:
        return " ".join(draw.choices(words, cum_weights=weights, k=length))

    config = load_config()
    with (
        tempfile.TemporaryDirectory() as root,
        mock.patch.object(config, "corpora_dirs", (Path(root),)),
    ):
        for number in range(FILES):
            owner = f"tenants/{number % 10}" if number % 2 else "shared"
            path = Path(root, "large", owner, f"{number}.md")
            path.parent.mkdir(parents=True, exist_ok=True)
            sections = (f"## {text(3)}\n\n{text(WORDS_EACH)}" for _ in range(PASSAGES_EACH))
            path.write_text("\n\n".join(sections))
        started = time.perf_counter()
        warm_up(config)
        indexing = time.perf_counter() - started
        search = make_sub_agent_tool(
            SubAgentConfig("search", "Search.", "large"),
            ctx=SessionContext("1", None, "session", "sales_rep"),
        )

        def p99(query_words: int) -> float:
            times = []
            for query in [text(query_words) for _ in range(SEARCHES)]:
                started = time.perf_counter()
                found = search(query)
                times.append((time.perf_counter() - started) * 1000)
                assert found.startswith("Source:")
            return statistics.quantiles(times, n=100)[-1]

        return [
            ("Specialist search, 10,000 passages, 8 words, p99", p99(8), None, "ms"),
            ("Specialist search, 10,000 passages, longest query, p99", p99(140), None, "ms"),
            ("Indexing 10,000 passages at start", indexing, None, "s"),
        ]
