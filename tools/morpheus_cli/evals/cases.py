"""What a case is: what to send, and what a good answer looks like."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)
from pydantic_core import to_jsonable_python

from morpheus_cdk.settings.evals import MAX_REPEATS
from morpheus_sales.domains import parse_address

MAX_DEPTH = 30
CALLER = ("tenant_id", "actor_id", "persona", "time_zone")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _not_a_fraction(value: Any) -> Any:
    if isinstance(value, float):  # 2.50 would be read as 2.5, which 2.55 contains too
        raise ValueError(f'write a number with a decimal point in quotes, as "{value}"')
    return value


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{pattern!r} is not a regular expression ({error})") from None
    return pattern


def _as_json(table: dict[str, Any]) -> Any:
    """TOML has dates and times, which JSON holds as text."""
    level: list[Any] = [table]
    for _ in range(MAX_DEPTH):
        items = (i for each in level for i in (each.values() if isinstance(each, dict) else each))
        level = [item for item in items if isinstance(item, dict | list)]
    if level:
        raise ValueError(f"is nested more than {MAX_DEPTH} deep; flatten it")
    return to_jsonable_python(table)


Text = Annotated[str, StringConstraints(pattern=r"\S"), BeforeValidator(_not_a_fraction)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Patterns = Annotated[list[Annotated[Text, AfterValidator(_compiles)]], BeforeValidator(_as_list)]
Data = Annotated[dict[str, Any], AfterValidator(_as_json)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Turn(_Table):
    """One request, and the checks on its reply."""

    payload: Data = {}
    contains: Texts = []
    not_contains: Texts = []
    matches: Patterns = []
    not_matches: Patterns = []
    text_from: Texts = []  # the fields whose text the four above read; by default, all
    fields: Data = {}
    not_fields: Data = {}
    tools: Texts = []
    not_tools: Texts = []
    stop_reason: Text = "end_turn"
    max_usd: float | None = Field(default=None, gt=0)
    max_seconds: float | None = Field(default=None, gt=0)
    judge: Text | None = None


class SellerRow(_Table):
    """A seller as a list would give it."""

    name: str = ""
    website: str = ""
    country: str | None = None

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if not (parse_address(self.website) if self.website else self.name.strip()):
            raise ValueError('give a name, or a website such as "acme.example"')
        return self


class Case(Turn):
    name: Text
    then: list[Turn] = []  # later turns of the same session
    seller: SellerRow | None = None  # to research, in place of a payload
    facts: dict[str, Annotated[list[bool | int | float | str], BeforeValidator(_as_list)]] = {}
    no_facts: Texts = []
    repeats: int | None = Field(default=None, ge=1, le=MAX_REPEATS)
    min_pass_rate: float = Field(default=1, gt=0, le=1)
    sample_data: bool = False  # it can only run on the local stage
    for_real_models: bool = False  # under the scripted model, it gates no deploy

    @property
    def turns(self) -> list[Turn]:
        """A later turn comes from the first one's caller, unless it names another."""
        caller = {key: self.payload[key] for key in CALLER if key in self.payload}
        return [self, *(t.model_copy(update={"payload": caller | t.payload}) for t in self.then)]

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if bool(self.payload) == bool(self.seller):
            raise ValueError('give a payload, such as { prompt = "Hello" }, or else a seller')
        if not all(turn.payload for turn in self.then):
            raise ValueError("give each [[case.then]] a payload")
        if self.payload and (self.facts or self.no_facts):
            raise ValueError("facts and no_facts are for a seller; check a reply with fields")
        if self.seller and (self.then or self.tools or self.not_tools):
            raise ValueError("a seller takes no then, tools or not_tools; remove them")
        for one, other in (("tools", "not_tools"), ("facts", "no_facts")):
            if both := {*getattr(self, one)} & {*getattr(self, other)}:
                raise ValueError(f"{min(both)} is in both {one} and {other}; remove one")
        return self
