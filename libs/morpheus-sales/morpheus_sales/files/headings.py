"""What a column's heading says that it holds. Contents decide where a heading is not known."""

import re

from morpheus_sales.names import words

_COMPANY = (
    "(company|business|organi[sz]ation|account|seller|merchant|vendor|supplier|exhibitor"
    "|store|shop)"
)
_OF = f"(main|primary|official)?{_COMPANY}?s?"
_FIRM = "(firm[aey]n?|unternehmens?|empresa|entreprise|societe|azienda|bedrijfs?)"
_NAME = "(name|nombre|nome?|naam|nazwa|nazev)"
_OF_FIRM = f"((de|da|dela|del|dell)?{_FIRM})"
PERSON_OR_COMPANY = f"{_NAME}s?|accounts?"  # it may be a person's, and an account may be a number
RECORD_ID = (
    "recordid|hsobjectid|idd[eo]registro|datensatzid|iddefiche(dinformations)?|idrecord|idrekordu"
)
# For each role, the headings that can hold it, surest first.
ROLES = {
    "name": (
        f"(company|business|organi[sz]ation)name|{_FIRM}{_NAME}|{_NAME}{_OF_FIRM}",
        f"company|companies|organi[sz]ation|{_FIRM}",
        f"(?!accounts?$){_COMPANY}s?(name)?|nameof{_COMPANY}",
        PERSON_OR_COMPANY,
        "(brand|legal|trading)name|brand",
    ),
    "domain": (f"{_OF}(web|website)?domains?(name)?|({_NAME}d[eio])?dom(aine|inio){_OF_FIRM}?",),
    "website": (
        f"{_OF}(websites?|webseite|homepage|webpage|webaddress)(url|address|link)?"
        "|(sitio|site|sito|pagina|strona)(web|www)",
        f"{_OF}(urls?|web|www|internet|site|siteurl|link)",
    ),
    "storefront": (f"{_OF}(storefronts?|marketplace(?=url|link))(url|link)?",),
    "email": (
        f"{_OF}e?mails?(address)?|correo(electronico)?",
        "(contact|work|sales|support|info)e?mails?(address)?",
    ),
    "country": (f"(billing|hq)?{_OF}(country|pais|pays|land|paese|kraj)(region|code|name)?",),
    "id": (RECORD_ID, "(hubspot|company|hubspotcompany)id"),
}
_KNOWN = "|".join(pattern for patterns in ROLES.values() for pattern in patterns)
_COLLEAGUE = re.compile(r"owner|\brep\b|manager", re.IGNORECASE)
_REMARK = re.compile(r"\([^()]*\)")


def is_about_a_colleague(heading: str) -> bool:
    """Whether the column is about one of the user's own people, such as an account's owner."""
    return bool(_COLLEAGUE.search(heading))


def matches(pattern: str, heading: str) -> bool:
    """Remarks in brackets do not count, and `Exhibitor / Company` is either."""
    if len(heading) > 200 or is_about_a_colleague(heading):
        return False
    heading = _REMARK.sub("", heading)
    parts = [heading] if re.search(r"\w\.\w|//", heading) else {heading, *heading.split("/")}
    return any(re.fullmatch(pattern, "".join(words(part))) for part in parts)


def is_known(heading: str) -> bool:
    return matches(_KNOWN, heading)
