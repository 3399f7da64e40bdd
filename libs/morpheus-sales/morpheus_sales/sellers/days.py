"""Each UTC day's counts of sellers and dollars, which the daily ceilings limit."""

import time
from datetime import UTC, datetime

from morpheus_llm.aws.table import Key, Table
from morpheus_sales.sellers.records import Record

HOUR = 3600
DAY = 24 * HOUR


def today() -> str:
    return datetime.fromtimestamp(time.time(), UTC).date().isoformat()


class DailyCounts:
    def __init__(self, table: Table) -> None:
        self._table = table

    def admit(self, record: Record, per_day: int) -> bool:
        """Count a seller against today's cap, once however often it is retried."""
        day = today()
        if record.counted_on == day:
            return True
        if not self._add(day, "refreshes" if record.refreshing else "sellers", 1, per_day):
            return False
        record.counted_on = day
        return True

    def charge(self, day: str, usd: float, ceiling: float) -> bool:
        """False if that would pass the ceiling."""
        return usd <= ceiling and self._add(day, "charged_usd", usd, ceiling)

    def refund(self, day: str, usd: float) -> None:
        if usd:
            self._table.without_retries.update(Key.single("day", day), {}, {"charged_usd": -usd})

    def so_far(self) -> tuple[int, float]:
        """Today's refreshes, and the dollars that all research has used."""
        item = self._table.get(Key.single("day", today())) or {}
        return int(item.get("refreshes", 0)), float(item.get("charged_usd", 0))

    def _add(self, day: str, count: str, amount: float, most: float) -> bool:
        changes = {"format": 1, "expires_at": int(time.time()) + 7 * DAY}
        fits = f"attribute_not_exists(#{count}) OR #{count} <= :room"
        added = self._table.update(
            Key.single("day", day), changes, {count: amount}, fits, room=most - amount
        )
        return bool(added)
