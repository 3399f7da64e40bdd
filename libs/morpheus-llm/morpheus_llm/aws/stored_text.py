"""One text in the stage's table, which processes change by compare-and-swap."""

import time
from dataclasses import dataclass

from morpheus_llm.aws.table import Item, Key, Table


@dataclass(frozen=True)
class StoredText:
    table: Table
    name: str
    keep_days: int
    owner: str = ""  # `index2` lists the texts of one owner

    def read(self) -> str | None:
        item = self.table.get(self._key)
        return str(item["content"]) if item else None

    def write(self, content: str) -> None:
        self.table.put(self._key, self._item(content))

    def swap(self, old: str | None, new: str) -> bool:
        """Write `new` if the table still holds `old`."""
        unchanged = "#content = :old" if old else "attribute_not_exists(pk)"
        values = {"new": new} | ({"old": old} if old else {})
        # Holding `new` counts too: botocore sends a write again when its reply is lost.
        when = f"{unchanged} OR #content = :new"
        return self.table.put(self._key, self._item(new), when, **values)

    @property
    def _key(self) -> Key:
        return Key(self.name, "slot")

    def _item(self, content: str) -> Item:
        item = {"content": content, "expires_at": int(time.time()) + self.keep_days * 86_400}
        return item | ({"index2_pk": self.owner, "index2_sk": self.name} if self.owner else {})
