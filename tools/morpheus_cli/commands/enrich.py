"""`morpheus enrich` and `morpheus redrive`."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from morpheus_cli.commands.results import OutputOption, parse_pairs
from morpheus_cli.output import JsonOption, StageOption, connect, err, out, plain, print_json
from morpheus_llm.errors import MorpheusError

if TYPE_CHECKING:
    from morpheus_cli.sellers.runs import Run
    from morpheus_sales.files.sellers import SellerFile

app = typer.Typer()

Column = Annotated[str | None, typer.Option(metavar="HEADING", help="Where headings leave doubt.")]


@app.command()
def enrich(
    file: Annotated[Path, typer.Argument(help="CSV, TSV or xlsx with names, websites or emails.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the sellers and a cost estimate, without AWS.")
    ] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first N sellers.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Research fresh sellers again.")] = False,
    output: OutputOption = None,
    list_name: Annotated[
        str | None,
        typer.Option("--list", help="The list to save or replace. Default: the file's name."),
    ] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=HEADING", help="A column whose values outrank research."),
    ] = None,
    create_companies: Annotated[
        bool, typer.Option("--create-companies", help="Add the sellers that HubSpot lacks.")
    ] = False,
    name_column: Column = None,
    website_column: Column = None,
    email_column: Column = None,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet to read.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a CSV, such as cp1250.")] = None,
    stage: StageOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Research and score the sellers in a spreadsheet."""
    from morpheus_sales.files.sellers import read_sellers

    if output and dry_run:
        raise MorpheusError("invalid_input", "A dry run has no results for --output. Try --json.")
    if output:
        from morpheus_cli.sellers.exports import check_path

        check_path(output)
        if output.resolve() == file.resolve():
            raise MorpheusError("invalid_input", f"--output would overwrite {file}. Rename it.")
    fields = parse_pairs(field, "FIELD=HEADING")
    named = {"name": name_column, "website": website_column, "email": email_column}
    chosen = {role: heading for role, heading in named.items() if heading}
    with _without_cycle_collection():
        found = read_sellers(file, chosen, sheet, encoding)
    found.sellers = found.sellers[:limit]
    _describe(found)
    if dry_run:
        _preview(found, stage, as_json)
    elif not found.sellers:
        raise MorpheusError("invalid_input", f"{file} has no row with a name, website or email.")
    else:
        options = _Options(list_name, fields, force, create_companies, output, as_json)
        _run(found, file, stage, options)


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Rows hold no reference cycles, and looking for some takes a third of a large file's time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # so that later collections pass over them too
        gc.enable()


def _describe(found: "SellerFile") -> None:
    summary = (
        f"Sellers: {len(found.sellers):,}, from the columns {', '.join(found.used)}."
        f" Rows that repeat a seller: {found.merged:,}. Rows skipped: {len(found.skipped):,}."
    )
    skipped = (f"  Row {row['row']}: {row['reason']}" for row in found.skipped)
    warnings = (f"  {warning}" for warning in found.warnings)
    typer.echo(plain("\n".join([summary, *skipped, *warnings])), err=True)  # rich is too slow here


def _preview(found: "SellerFile", stage: str, as_json: bool) -> None:
    from morpheus_cdk.stages import load_stage
    from morpheus_sales.cost import day_ceiling, estimate_usd, known_prices, seller_ceiling

    settings, sellers = load_stage(stage).enrichment, found.sellers
    if as_json:
        listed = [{"name": seller.name or None, "domain": seller.domain} for seller in sellers]
        print_json({"sellers": listed, "skipped": found.skipped})
    else:
        lines = (f"{s.domain or s.storefront or '(to be looked up)':<36} {s.name}" for s in sellers)
        typer.echo(plain("\n".join(lines)))
    without_domain = sum(seller.needs_look_up for seller in sellers)
    cost = estimate_usd(settings, len(sellers), without_domain)
    err.print(f"Estimated cost: ${cost:,.2f} at list prices. Fresh results are reused at no cost.")
    each, daily = seller_ceiling(settings), day_ceiling(settings)
    err.print(f"Ceilings: ${each:,.2f} a seller and ${daily:,.2f} a day.")
    if not known_prices(settings):
        err.print("The model has no list price, so a high one is used. Set usd_per_million_tokens.")
    if cost > daily:
        err.print(f"Past ${daily:,.2f} a day (usd_per_day), sellers will wait.")
    if len(sellers) + without_domain > settings.sellers_per_day:
        err.print(f"Past {settings.sellers_per_day:,} a day (sellers_per_day), sellers will wait.")


@dataclass
class _Options:
    list_name: str | None
    fields: dict[str, str]  # the heading that supplies each
    force: bool
    create_companies: bool
    output: Path | None
    as_json: bool


def _run(found: "SellerFile", file: Path, stage: str, options: _Options) -> None:
    from morpheus_cli.sellers import exports, runs
    from morpheus_cli.sellers.upload import Upload
    from morpheus_sales.sellers import lists, requests

    target, upload = connect(stage), Upload.of(found)
    store = runs.store_of(target)
    if options.create_companies and not store.settings.write_to_hubspot:
        message = "--create-companies needs enrichment.write_to_hubspot, which this stage has off."
        raise MorpheusError("invalid_input", message)
    listed = lists.new_list(
        store.table, options.list_name, file.resolve(), upload.header, upload.rows
    )
    notes = [f"Row {row['row']}: {row['reason']}" for row in upload.oversized]
    if options.fields:
        notes += upload.supply(options.fields, listed.name, runs.user_of(target), store.settings)
    typer.echo(plain("\n  ".join([f"List: {listed.name}", *notes])), err=True)
    how = requests.by_user(options.force, options.create_companies)
    try:
        run = runs.enrich(target, store, upload, listed, how)
    except KeyboardInterrupt:
        again = "again without --force" if options.force else "again"
        err.print(f"Stopped. Queued sellers carry on; run the command {again} to resume.")
        raise typer.Exit(130) from None
    failed = _report(run, found.skipped + upload.oversized, options.as_json)
    if options.output:
        export = exports.Export(store.settings, listed.header, listed.name, bool(target.local))
        export.write(run.rows(), options.output)
        err.print(f"Wrote {options.output}.")
    if failed:
        raise typer.Exit(1)


def _report(run: "Run", skipped: list[dict[str, int | str]], as_json: bool) -> int:
    """Returns how many sellers failed."""
    from morpheus_cli.sellers import results, runs
    from morpheus_sales.results import reading

    report = results.Report()
    companies = report.watch(reading.companies_among(run.rows()))
    if as_json:
        ranked = sorted(((each.rank, each.summary()) for each in companies), key=itemgetter(0))
        data = {"sellers": [line for _, line in ranked], "skipped": skipped, "list": run.list.name}
        print_json(data | {"spent_usd": run.spent_usd, "hubspot": report.hubspot_data()})
    else:
        results.print_ranking(reading.best(companies, results.SHOWN + 1))
        report.print_notes()
    err.print(f"{runs.tally(report.statuses)}, about ${run.spent_usd:,.2f} spent.")
    report.print_hubspot()
    return report.statuses["failed"]


@app.command()
def redrive(stage: StageOption = "local", as_json: JsonOption = False) -> None:
    """Put dead-lettered messages back on their queues."""
    from morpheus_cli.sellers import runs

    moved = runs.redrive(connect(stage))
    if as_json:
        print_json({"moved": moved})
    else:
        for queue, count in moved.items():
            out.print(f"{queue} queue: {count:,} moved back")
