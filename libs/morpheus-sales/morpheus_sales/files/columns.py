"""Which columns of a seller file hold the name, the addresses, the country and the HubSpot id."""

import re
from collections.abc import Callable, Mapping

from morpheus_llm.errors import MorpheusError
from morpheus_sales import names
from morpheus_sales.countries import country_code
from morpheus_sales.domains import Address
from morpheus_sales.files import headings
from morpheus_sales.files.cells import address_as_name, addresses_in, is_blank
from morpheus_sales.files.spreadsheet import Line
from morpheus_sales.labels import column_labels
from morpheus_sales.properties import PREFIX

SITE_ROLES = ("domain", "website", "storefront")
_SAMPLE = 200  # rows
_WORD = re.compile(r"[^\W\d_]{2}|^[^\W\d_]$")


class Columns:
    """Gives columns their roles: as the user chose, then by heading, then by contents."""

    def __init__(self, header: list[str], rows: list[Line], chosen: Mapping[str, str]) -> None:
        self.roles: dict[str, int] = {}
        self.labels = column_labels(map(str.strip, header))
        self._header = header
        self._chosen = chosen
        sample = [cells for _, cells in rows[:: len(rows) // _SAMPLE + 1]]
        self._values = [
            ["" if i >= len(row) or is_blank(row[i]) else row[i].strip()[:500] for row in sample]
            for i in range(len(header))
        ]
        self._take_chosen()
        self._take_by_heading()
        self._take_addresses()
        self._take_country_and_id()
        self._take_name()

    @property
    def may_name_people(self) -> bool:
        if "name" in self._chosen or "name" not in self.roles:
            return False
        return headings.matches(headings.PERSON_OR_COMPANY, self._header[self.roles["name"]])

    def text_columns(self) -> list[int]:
        """The columns without a role that could hold names."""
        return self._unassigned_holding(
            lambda text: bool(_WORD.search(text)) and not address_as_name(text)
        )

    def ambiguity(self, role: str, indexes: list[int], otherwise: str = "") -> MorpheusError:
        listed = " or ".join(repr(self.labels[index]) for index in indexes[:10])
        message = f"The {role} could be in {listed}. Choose with --{role}-column{otherwise}."
        return MorpheusError("invalid_input", message)

    def _take_chosen(self) -> None:
        folded = [label.casefold() for label in self.labels]
        for role, heading in self._chosen.items():
            if heading.strip().casefold() not in folded:
                listed = ", ".join(self.labels)[:1000]
                message = f"There is no column {heading}. The columns are: {listed}."
                raise MorpheusError("invalid_input", message)
            self.roles[role] = folded.index(heading.strip().casefold())

    def _take_by_heading(self) -> None:
        for role, patterns in headings.ROLES.items():
            if role in self._chosen or (role == "domain" and "website" in self._chosen):
                continue
            for pattern in patterns:
                found = [
                    i for i in self._unassigned() if headings.matches(pattern, self._header[i])
                ]
                if found:
                    self._take(role, found)
                    break

    def _take_addresses(self) -> None:
        sites = self._unassigned_holding(
            lambda text: "@" not in text and bool(address_as_name(text))
        )
        shops = [i for i in sites if self._mostly(i, _is_on_a_marketplace)]
        if shops and "storefront" not in self.roles:
            self._take("storefront", shops)
        has_sites = any(
            any(map(addresses_in, self._values[self.roles[role]]))
            for role in ("domain", "website")
            if role in self.roles
        )
        sites = [index for index in sites if index not in shops]
        if sites and not (has_sites or "website" in self._chosen):
            self._take_website(sites)
        if "email" not in self.roles:
            emails = self._unassigned_holding(lambda text: "@" in text and bool(addresses_in(text)))
            if "name" in self.roles:  # then no row needs it, and it may be a colleague's
                emails = [
                    index
                    for index in emails
                    if self._share_like_address(self.roles["name"], [index])
                ]
            if emails:
                self._take("email", emails)

    def _take_website(self, sites: list[int]) -> None:
        own = [i for i in sites if not self._mostly(i, _is_on_a_shared_host)]
        if "name" not in self.roles:
            self._take("website", own or sites)
        elif agreeing := [i for i in own if self._share_like_address(self.roles["name"], [i])]:
            self._take("website", agreeing)
        elif own and "name" not in self._chosen:
            raise MorpheusError(
                "invalid_input",
                f"The column {self.labels[own[0]]!r} seems to hold websites. Use it with"
                " --website-column, or do without it by giving --name-column.",
            )

    def _take_country_and_id(self) -> None:
        countries = [
            index
            for index in self._unassigned_holding(lambda text: bool(country_code(text)))
            # Codes alone could as well be states or languages.
            if any(len(text) > 3 and country_code(text) for text in self._values[index])
        ]
        if len(countries) == 1 and "country" not in self.roles:
            self._take("country", countries)
        long_numbers = self._unassigned_holding(lambda text: bool(re.fullmatch(r"\d{9,18}", text)))
        if 0 in long_numbers and "id" in names.words(self._header[0]):  # as HubSpot exports them
            self.roles.setdefault("id", 0)

    def _take_name(self) -> None:
        """Companies' names resemble their addresses, or end in a legal form."""
        sites = [self.roles[role] for role in (*SITE_ROLES, "email") if role in self.roles]
        headed = self.roles.get("name")
        if headed is not None and (not self.may_name_people or self._share_of_names(headed, sites)):
            return
        shares = {index: self._share_of_names(index, sites) for index in self.text_columns()}
        best = max(shares.values(), default=0)
        if best >= (0.5 if "name" in self.roles else 0.25):
            self._take("name", [index for index, share in shares.items() if share > best / 2])

    def _share_of_names(self, index: int, sites: list[int]) -> float:
        """The share of a column's cells that look like companies' names."""
        values = self._values[index]
        forms = sum(map(names.has_legal_form, values)) / (len(values) or 1)
        return max(forms, self._share_like_address(index, sites))

    def _share_like_address(self, name: int, sites: list[int]) -> float:
        """Of the rows with a company's own address, the share whose name is like it."""
        alike = []
        for text, *cells in zip(*(self._values[index] for index in (name, *sites)), strict=True):
            found = [a for cell in cells for a in addresses_in(cell) if not a.is_free_mail]
            if found:
                alike.append(any(_is_named(address, text) for address in found))
        return sum(alike) / (len(alike) or 1)

    def _take(self, role: str, found: list[int]) -> None:
        if len(found) > 1:
            found = [index for index in found if any(self._values[index])] or found[:1]
        # A wrong pick in any other role cannot make a seller the wrong company.
        if len(found) > 1 and role in ("name", "domain", "website", "email"):
            raise self.ambiguity("website" if role == "domain" else role, found)
        self.roles[role] = found[0]

    def _unassigned(self) -> list[int]:
        """The columns that may still get a role. Ours get none, so an export can be run again."""
        return [
            index
            for index, heading in enumerate(self._header)
            if index not in self.roles.values()
            and not (heading.startswith(PREFIX) or headings.is_about_a_colleague(heading))
        ]

    def _unassigned_holding(self, test: Callable[[str], bool]) -> list[int]:
        return [index for index in self._unassigned() if self._mostly(index, test)]

    def _mostly(self, index: int, test: Callable[[str], bool]) -> bool:
        values = list(filter(None, self._values[index]))
        return sum(map(test, values)) * 2 > len(values)


def _is_on_a_marketplace(text: str) -> bool:
    return any(address.is_marketplace for address in addresses_in(text))


def _is_on_a_shared_host(text: str) -> bool:
    return any(address.is_shared for address in addresses_in(text))


def _is_named(address: Address, name: str) -> bool:
    inside = f"{address.subdomain} {address.rest}"
    return names.alike(name, address.label) or names.contains(inside, name)
