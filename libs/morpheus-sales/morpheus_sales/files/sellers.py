"""From a spreadsheet to its rows, each with its seller or the reason why it has none."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from morpheus_llm.errors import MorpheusError
from morpheus_sales import names
from morpheus_sales.domains import Address, label_of, parse_address
from morpheus_sales.files import headings, hosts
from morpheus_sales.files.cells import address_as_name, addresses_in, clean
from morpheus_sales.files.columns import SITE_ROLES, Columns
from morpheus_sales.files.footers import footer_start, is_total
from morpheus_sales.files.spreadsheet import Sheet, read_sheet
from morpheus_sales.identity import Seller, locate, name_key

MAX_ROW_LENGTH = 50_000  # characters, which keeps a row within one DynamoDB item
_RECORD_ID = re.compile(r"([0-9]{1,18})(\.0)?")
_NO_SELLER = "no name, website or email"


@dataclass(slots=True)
class Row:
    number: int  # as a spreadsheet shows it
    cells: list[str]  # as they came, with at least one for each heading
    seller: Seller | None  # as this row names it
    reason: str = ""  # why it has no seller


@dataclass
class SellerFile:
    header: list[str]
    rows: list[Row]  # all that are not blank, in order
    sellers: list[Seller]  # one for each key
    used: list[str] = field(default_factory=list)  # the headings that sellers were read from
    warnings: list[str] = field(default_factory=list)  # what was read, but perhaps wrongly
    merged: int = 0  # rows that repeat a seller

    @cached_property
    def skipped(self) -> list[dict[str, int | str]]:
        return [{"row": row.number, "reason": row.reason} for row in self.rows if not row.seller]


def read_sellers(
    path: Path,
    chosen: Mapping[str, str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> SellerFile:
    """`chosen` holds the headings that the user has named, by role."""
    chosen = chosen or {}
    table = _read_table(path, chosen, sheet, encoding)
    end = footer_start(table.rows, len(table.header))
    columns = Columns(table.header, table.rows[:end], chosen)
    reader = _RowReader(table.header, columns)
    rows = [reader.read(number, cells) for number, cells in table.rows[:end]]
    _check_no_names_are_missed(rows, columns, chosen)
    _split_shared_hosts(rows, reader)
    hosts.drop_mail_providers(reader.by_email)
    _give_names_their_domains(rows)
    warnings = list(reader.warnings(rows))
    if encoding := table.guessed_encoding:
        warnings.append(f"The text was read as {encoding}. If names look wrong, give --encoding.")
    for number, cells in table.rows[end:]:
        rows.append(Row(number, reader.padded(cells), None, "part of the report's footer"))
    sellers = _distinct_sellers(rows)
    used = [columns.labels[index] for index in columns.roles.values()]
    merged = sum(row.seller is not None for row in rows) - len(sellers)
    return SellerFile(table.header, rows, list(sellers.values()), used, warnings, merged)


def _read_table(
    path: Path, chosen: Mapping[str, str], sheet: str | None, encoding: str | None
) -> Sheet:
    named = {heading.strip().casefold() for heading in chosen.values()}
    table = read_sheet(
        path, lambda cell: cell.casefold() in named or headings.is_known(cell), sheet, encoding
    )
    if table.header:
        return table
    if not table.rows:
        raise MorpheusError("invalid_input", f"{path} has no rows.")
    first = table.rows[0][1]
    if parse_address(first[0]) and not "".join(first[1:]).strip():  # a bare list of addresses
        return replace(table, header=["Website"])
    found = ", ".join(first)[:200]
    message = f"The file starts with {found!r}, not with headings. Add a row: Company, Website."
    raise MorpheusError("invalid_input", message)


class _RowReader:
    def __init__(self, header: list[str], columns: Columns) -> None:
        roles = columns.roles
        self.by_email: list[Seller] = []  # those with an email and no website
        self._header = header
        self._name, self._country, self._id = map(roles.get, ("name", "country", "id"))
        self._sites = [roles[role] for role in SITE_ROLES if role in roles]
        self._emails = [roles["email"]] if "email" in roles else []
        self._may_be_people = columns.may_name_people and bool(self._emails)

    def padded(self, cells: list[str]) -> list[str]:
        missing = len(self._header) - len(cells)
        return cells + [""] * missing if missing > 0 else cells

    def read(self, number: int, cells: list[str]) -> Row:
        cells = self.padded(cells)
        name = "" if self._name is None else clean(cells[self._name])
        if reason := self._reason_to_skip(cells, name):
            return Row(number, cells, None, reason)
        addresses = self._websites(cells)
        domain, storefront = locate(name, addresses)
        if not domain and (more := self._other_addresses(cells, name)):
            addresses += more
            domain, storefront = locate(name, addresses)
        if domain and self._may_be_people and self._is_person(name, cells, domain):
            name = ""
        if not (domain or storefront):
            if is_total(name):
                return Row(number, cells, None, "a total, not a seller")
            if not name:
                return Row(number, cells, None, self.why_no_seller(cells))
        seller = Seller(name, domain, set(), storefront)
        if self._country is not None:
            seller.country = clean(cells[self._country])[:100] or None
        if self._id is not None and (found := _RECORD_ID.fullmatch(clean(cells[self._id]))):
            seller.hubspot_ids.add(found[1])
        if addresses and addresses[0].is_email:
            self.by_email.append(seller)
        return Row(number, cells, seller)

    def addresses(self, cells: list[str], name: str) -> list[Address]:
        """The surest first."""
        return self._websites(cells) + self._other_addresses(cells, name)

    def identifying_cells(self, cells: list[str]) -> tuple[str, ...]:
        """Rows that agree in these are plain repeats, which say nothing new about their host."""
        columns = (self._name, *self._sites, *self._emails)
        return tuple(cells[index] for index in columns if index is not None)

    def why_no_seller(self, cells: list[str]) -> str:
        given = filter(None, (clean(cells[index]) for index in self._sites + self._emails))
        return "; ".join(map(_why_unusable, given)) or _NO_SELLER

    def warnings(self, rows: list[Row]) -> Iterator[str]:
        for row in rows:
            if row.seller and not (row.seller.domain or row.seller.storefront):
                given = filter(None, (clean(row.cells[index]) for index in self._sites))
                if text := next(given, None):
                    yield f"Row {row.number}: {_why_unusable(text)}, so the name is looked up"

    def _websites(self, cells: list[str]) -> list[Address]:
        found = []
        for index in self._sites:
            if cells[index]:
                found += addresses_in(cells[index])
        return found

    def _other_addresses(self, cells: list[str], name: str) -> list[Address]:
        """Those in the email column, and the name if that is itself an address."""
        found = addresses_in(cells[self._emails[0]]) if self._emails else []
        return [*found, as_name] if (as_name := address_as_name(name)) else found

    def _reason_to_skip(self, cells: list[str], name: str) -> str | None:
        if len(cells) > len(self._header) and "".join(cells[len(self._header) :]).strip():
            return "more cells than the header has; put quotes around text that holds the separator"
        if len("".join(cells)) > MAX_ROW_LENGTH:
            return f"over {MAX_ROW_LENGTH:,} characters; remove its longest cells"
        if len(name) > names.MAX_NAME_LENGTH:
            return f"the name is over {names.MAX_NAME_LENGTH} characters"
        return "repeats the header" if cells == self._header else None

    def _is_person(self, name: str, cells: list[str], domain: str) -> bool:
        """`Ann Lee` at `a.lee@yakwool.com` works at the company, and is not its name."""
        mailbox = "".join(names.words(cells[self._emails[0]].partition("@")[0][:100]))
        in_mailbox = any(len(word) > 1 and word in mailbox for word in names.words(name))
        is_company = names.has_legal_form(name) or names.alike(name, label_of(domain))
        return in_mailbox and not is_company


def _why_unusable(text: str) -> str:
    if not (found := addresses_in(text)):
        return f"{text[:80]!r} is not a website or an email address"
    kind = "a free-mail address" if found[0].is_email else "a shared host"
    return f"{found[0].domain} is {kind}, which names no company"


def _check_no_names_are_missed(
    rows: list[Row], columns: Columns, chosen: Mapping[str, str]
) -> None:
    """A row is never skipped for want of a name that may stand under an unknown heading."""
    if "name" in columns.roles:
        return
    has_addresses = bool(columns.roles.keys() & {*SITE_ROLES, "email"})
    if not (chosen and has_addresses):
        skipped = [row.cells for row in rows if not row.seller]
        if texts := [
            i for i in columns.text_columns() if any(clean(cells[i]) for cells in skipped)
        ]:
            option = "email" if "email" in columns.roles else "website"
            otherwise = f", or give --{option}-column to skip the rows that have no address"
            raise columns.ambiguity("name", texts, otherwise if has_addresses else "")
    if not has_addresses:
        found = ", ".join(columns.labels)[:200]
        raise MorpheusError(
            "invalid_input",
            f"No column holds companies, websites or emails: found {found!r}."
            " Name one with --name-column, --website-column or --email-column.",
        )


def _split_shared_hosts(rows: list[Row], reader: _RowReader) -> None:
    counts = Counter(row.seller.domain for row in rows if row.seller)
    under: dict[str, list[tuple[Row, Seller]]] = defaultdict(list)
    for row in rows:
        if row.seller and (domain := row.seller.domain) and counts[domain] > 1:
            under[domain].append((row, row.seller))
    for domain, group in under.items():
        if len({reader.identifying_cells(row.cells) for row, _ in group}) == 1:
            continue
        if not hosts.may_be_shared(domain, {seller.name for _, seller in group}):
            continue
        hosts.split_shared_host(
            domain, [(s, reader.addresses(row.cells, s.name)) for row, s in group]
        )
        for row, seller in group:
            if seller.needs_look_up and not seller.name:
                row.seller, row.reason = None, reader.why_no_seller(row.cells)


def _give_names_their_domains(rows: list[Row]) -> None:
    """A bare name takes the domain of that very name and country, if the file has just one."""
    sellers = [row.seller for row in rows if row.seller]
    bare = [(seller.key, seller) for seller in sellers if seller.needs_look_up]
    if not bare:
        return
    domains: dict[str, set[str | None]] = {key: set() for key, _ in bare}
    for seller in sellers:
        if not seller.needs_look_up and (key := name_key(seller.name, seller.country)) in domains:
            domains[key].add(seller.domain)
    for key, seller in bare:
        if len(domains[key]) == 1 and (domain := next(iter(domains[key]))):
            seller.domain = domain


def _distinct_sellers(rows: list[Row]) -> dict[str, Seller]:
    """By key. Each is as the first row with a name gives it, with the HubSpot ids of all rows."""
    sellers: dict[str, Seller] = {}
    repeats: dict[str, list[Seller]] = defaultdict(list)
    for row in rows:
        if (seller := row.seller) and sellers.setdefault(key := seller.key, seller) is not seller:
            repeats[key].append(seller)
    for key, later in repeats.items():
        same = [sellers[key], *later]
        named = next((seller for seller in same if seller.name), same[0])
        ids = {company_id for seller in same for company_id in seller.hubspot_ids}
        sellers[key] = Seller(named.name, named.domain, ids, named.storefront, named.country)
    return sellers
