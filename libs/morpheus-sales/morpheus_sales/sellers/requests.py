"""Asking for sellers' results. Repeating a request costs no research."""

import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor

from morpheus_llm.aws.table import Item, Key
from morpheus_sales.identity import Seller
from morpheus_sales.queues import Message, Queue
from morpheus_sales.sellers import authors, erasure
from morpheus_sales.sellers.finding import name_items
from morpheus_sales.sellers.records import Record, Status, Supplied, item_key
from morpheus_sales.sellers.store import Listing, Request, Store


def by_user(force: bool = False, create_company: bool = False) -> Request:
    return Request(time.time(), renews=True, force=force, create_company=create_company)


def listings(
    sellers: Iterable[Seller], supplied: Mapping[str, dict[str, Supplied]] = {}
) -> list[Listing]:
    """One for each key. `supplied` holds values by the seller's key, then by attribute."""

    def listing(seller: Seller) -> Listing:
        names, values = {seller.name} - {""}, dict(supplied.get(seller.key, {}))
        sited = set() if seller.needs_look_up else set(names)
        return Listing(seller, names, set(), set(seller.hubspot_ids), values, sited)

    return _merged_by_key(map(listing, sellers))


def submit(store: Store, queue: Queue, wanted: list[Listing], how: Request) -> list[str]:
    """Queue the sellers, and return the keys of those that were queued."""
    known = store.load(listing.seller.key for listing in wanted)
    if not how.force:  # a name that has been looked up stands for the website that was found
        domains = {k: r.same_as for k, r in known.items() if r.status == Status.IDENTIFIED}
        wanted = _merged_by_key(
            _with_domain(listing, domains.get(listing.seller.key)) for listing in wanted
        )
        known |= store.load({listing.seller.key for listing in wanted} - known.keys())
    new = [listing for listing in wanted if listing.seller.key not in known]
    refused = store.unreadable | erasure.still_erased(store.table, new, how.asked_at)
    if not how.asked_at:  # only a person may retry a dead website early, or bring a name back
        refused |= {key for key, r in known.items() if r.dead and time.time() < r.retry_at}
        erasure.drop_erased_names(store.table, wanted)
    wanted = [listing for listing in wanted if listing.seller.key not in refused]

    names: dict[Key, Item] = {}
    for listing in wanted:
        record = known.get(key := listing.seller.key)
        names |= name_items(key, listing.names - (record.search_names if record else set()))
    store.table.put_all(names)

    def request(listing: Listing) -> Record | None:
        return store.request(listing, known.get(listing.seller.key), how)

    with ThreadPoolExecutor(8) as pool:
        queued = [record.key for record in pool.map(request, wanted) if record]
    # A seller that was erased during this very request is erased again.
    erased_meanwhile = erasure.still_erased(
        store.table, [n for n in new if n.seller.key not in refused], None
    )
    erased_meanwhile |= {listing.seller.key for listing in wanted} - set(queued)
    store.table.delete_all(
        [
            *map(item_key, erased_meanwhile),
            *(
                noted
                for listing in wanted
                if listing.seller.key in erased_meanwhile
                for noted in authors.keys_for(listing.seller.key, listing.supplied.values())
            ),
            *(key for key, item in names.items() if item["key"] in erased_meanwhile),
        ]
    )
    queued = [key for key in queued if key not in erased_meanwhile]
    queue.send(Message(id=key) for key in queued)
    return queued


def follow_look_up(store: Store, queue: Queue, name: Record, domain: str) -> bool:
    """Ask for the seller that a name has led to. False if that seller has been erased."""
    listing = Listing(name.seller, {name.name, *name.names}, set(), name.hubspot_ids, name.supplied)
    how = Request(name.asked_at, force=name.forced, create_company=name.create_company)
    queued = submit(store, queue, [_with_domain(listing, domain, name.key)], how)
    return bool(queued or store.load([domain]))


def _with_domain(listing: Listing, domain: str | None, alias: str | None = None) -> Listing:
    """A name's listing, as one for the website that its look-up found, if it found one."""
    if not domain:
        return listing
    name = listing.seller
    seller, aliases = Seller(name.name, domain, country=name.country), {alias or name.key}
    return Listing(seller, listing.names, aliases, listing.hubspot_ids, listing.supplied)


def _merged_by_key(every: Iterable[Listing]) -> list[Listing]:
    joined: dict[str, Listing] = {}
    for listing in every:
        if (first := joined.setdefault(listing.seller.key, listing)) is not listing:
            first.seller = first.seller if first.seller.name else listing.seller
            first.names |= listing.names
            first.sited_names |= listing.sited_names
            first.aliases |= listing.aliases
            first.hubspot_ids |= listing.hubspot_ids
            first.supplied = listing.supplied | first.supplied
    return list(joined.values())
