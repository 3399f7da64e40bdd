"""The writer's two jobs. Each returns the records that HubSpot failed on, to be tried again."""

from aws_lambda_powertools import Logger

from enrichment.config import WORKFLOW, Config
from enrichment.crm.companies import Companies, Company, link
from enrichment.crm.search import Search
from enrichment.crm.values import our_values
from morpheus_llm.errors import MorpheusError
from morpheus_llm.hubspot import OBJECTS, HubSpot, HubSpotError
from morpheus_llm.metrics import Metric, emit
from morpheus_sales.results.result import Result
from morpheus_sales.sellers import requests
from morpheus_sales.sellers.days import DAY, HOUR
from morpheus_sales.sellers.records import InHubspot, Record
from morpheus_sales.sellers.store import Request, Store

logger = Logger("enrichment-writer", child=True)


def look_up(company_ids: set[str], config: Config) -> set[str]:
    """Events arrive late and out of order, so only the company as it is now counts."""
    companies = Companies(_hubspot(config), config.store, company_ids)
    sellers = requests.listings(each.seller for each in companies.found.values() if each.seller)
    try:
        if config.settings.write_to_hubspot:
            companies.update()
    except MorpheusError as error:
        if error.code != "not_configured":  # research need not wait for `hubspot setup`
            raise
    requests.submit(config.store, config.research_queue, sellers, Request())
    if companies.failed:
        logger.warning("HubSpot failed on some companies", companies=sorted(companies.failed))
    return set(companies.failed)


def write(keys: set[str], config: Config) -> set[str]:
    store = config.store
    records = [store.rerank(record) for record in store.load(keys).values() if record.unwritten]
    try:
        return _write(records, config)
    except MorpheusError as error:
        if error.code not in ("not_configured", "quota_exhausted"):
            raise
        # Neither mends soon. The results stay unwritten, and the schedule brings them back.
        logger.warning(error.message, code=error.code)
        emit(config.stage, WORKFLOW, {Metric.TOOL_FAILURES: 1})
        for record in records:
            store.note_failed_write(record, error.message, HOUR)
        return set()


def _hubspot(config: Config) -> HubSpot:
    return HubSpot(config.secret, config.endpoints.hubspot_api)


def _write(records: list[Record], config: Config) -> set[str]:
    hubspot, store = _hubspot(config), config.store
    search = Search(hubspot, records)
    companies = Companies(hubspot, store, {id for ids in search.ids.values() for id in ids})
    companies.update(records)
    failed, refused, absent = set(), set(), []
    for record in records:
        ids = search.ids[record.key]
        state = _outcome_in_hubspot(
            record, [companies.found[id] for id in ids if id in companies.found]
        )
        if error := search.failed.get(record.key) or _first_error(companies.failed, ids):
            failed.add(record.key)
            store.note_failed_write(record, error, HOUR)
        elif reason := _first_error(companies.refused, ids):
            refused.add(record.key)
            store.note_failed_write(record, reason, DAY)
        elif state == InHubspot.UNMATCHED and _should_create(record):
            absent.append(record)
        else:
            store.note_write(record, state)
    refused |= {record.key for record in absent if not _create(hubspot, store, record)}
    if failed or refused:
        logger.warning("HubSpot did not take some companies", sellers=sorted(failed | refused))
        emit(config.stage, WORKFLOW, {Metric.TOOL_FAILURES: len(failed | refused)})
    return failed


def _first_error(errors: dict[str, str], ids: set[str]) -> str | None:
    return next((errors[id] for id in sorted(ids) if id in errors), None)


def _outcome_in_hubspot(record: Record, companies: list[Company]) -> InHubspot:
    def is_this_seller(result: Result | None) -> bool:
        return bool(result and result.record and result.record.key == record.key)

    if any(is_this_seller(company.result) for company in companies):
        return InHubspot.WRITTEN
    for company in companies:
        # A namesake with a domain of its own is another company, unless the file gave its id.
        may_be = company.id in record.hubspot_ids or not (company.seller and company.seller.domain)
        if any(map(is_this_seller, company.matches)) or (may_be and company.is_named_like(record)):
            return InHubspot.WITHHELD
    return InHubspot.UNMATCHED


def _should_create(record: Record) -> bool:
    wanted = record.create_company and not record.created_company
    return bool(wanted and record.score and record.research)


def _create(hubspot: HubSpot, store: Store, record: Record) -> bool:
    """HubSpot makes a twin without complaint, and its search lags, so our table keeps count."""
    if not store.begin_creation(record):
        return True
    result = Result.of(record, store.settings)
    address = {"domain": record.domain} if record.domain else {"website": record.storefront}
    values = {"name": result.name, **address, **our_values(result)}
    try:
        body = {"properties": {k: v for k, v in values.items() if v}, "associations": []}
        company_id = str(hubspot.request("POST", f"{OBJECTS}/companies", body)["id"])
    except MorpheusError as error:
        if isinstance(error, HubSpotError) and error.maybe_applied:
            store.note_failed_write(record, error.message, HOUR)  # by then a search will tell
            return False
        store.cancel_creation(record)
        if not (isinstance(error, HubSpotError) and error.code == "invalid_input"):
            raise
        store.note_failed_write(record, error.detail or error.message, DAY)
        return False
    store.note_companies(record.key, {company_id}, created=company_id)
    store.table.put_all(link(company_id, record.key, {}))
    store.note_write(record, InHubspot.CREATED)
    return True
