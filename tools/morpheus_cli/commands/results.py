"""`morpheus results`, `lists` and `correct`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from morpheus_cli.output import (
    JsonOption,
    StageOption,
    YesOption,
    confirm,
    connect,
    err,
    out,
    plain,
    print_json,
    report,
)
from morpheus_llm.errors import MorpheusError

app = typer.Typer()

OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", help="Export to .csv, .xlsx, .jsonl or .html.")
]


def parse_pairs(texts: list[str] | None, shape: str) -> dict[str, str]:
    if wrong := [text for text in texts or [] if "=" not in text]:
        raise MorpheusError("invalid_input", f"Write {wrong[0]!r} as {shape}.")
    return {name.strip(): value for name, value in (text.split("=", 1) for text in texts or [])}


@app.command()
def results(
    seller: Annotated[
        str | None, typer.Argument(help="A domain or name, to show that seller's evidence.")
    ] = None,
    list_name: Annotated[
        str | None, typer.Option("--list", help="Only this list. An export then has its rows.")
    ] = None,
    tier: Annotated[str | None, typer.Option(help="Such as A, unrated or review.")] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=VALUE", help="Numbers also take >= and <=. Can be repeated."),
    ] = None,
    output: OutputOption = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="How many sellers. The table shows 20 by default.")
    ] = None,
    stage: StageOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Show or export scored sellers, best first."""
    from morpheus_cli.sellers import exports, runs
    from morpheus_cli.sellers import results as shown
    from morpheus_sales.results import reading
    from morpheus_sales.results.filters import Filter
    from morpheus_sales.sellers import lists

    if seller and (list_name or tier or where):
        raise MorpheusError("invalid_input", "Give a seller, or --list, --tier and --where.")
    target = connect(stage)
    store = runs.store_of(target)
    listed = lists.find_list(store.table, list_name) if list_name else None
    only = Filter.of(store.settings, tier, where or [], listed.header if listed else ())
    most = limit if output or as_json else (limit or shown.SHOWN) + 1
    one = reading.one_seller(store, seller) if seller else None
    found = [one] if one else reading.search(store, listed, only, most)
    if output:
        header = listed.header if listed else lists.earlier_headings(store.table)
        name = listed.name if listed else None
        export = exports.Export(store.settings, header, name, bool(target.local))
        count = export.write(found, output)
        err.print(f"Wrote {output}. {'Rows' if listed else 'Sellers'}: {count:,}.")
        if as_json:
            print_json({"path": output, "sellers": count})
    elif one and as_json:
        print_json(one.as_data())
    elif one:
        shown.print_evidence(one)
    elif as_json:
        shown.print_as_json(found)
    elif ranked := list((notes := shown.Report()).watch(found)):
        shown.print_ranking(ranked, limit or shown.SHOWN)
        notes.print_notes()
    elif list_name or tier or where:
        err.print("No seller matches.")
    else:
        err.print("No sellers yet. Add some with `morpheus enrich FILE`.")


@app.command("lists")
def show_lists(
    delete: Annotated[
        str | None, typer.Option(metavar="NAME", help="Delete a list's rows. Its sellers stay.")
    ] = None,
    yes: YesOption = False,
    stage: StageOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Show the lists that have been enriched, or delete one."""
    from morpheus_cli.sellers import runs
    from morpheus_sales.sellers import lists

    table = runs.store_of(connect(stage)).table
    if delete:
        confirm(f"Delete the list {delete} from {stage}, for good?", yes)
        gone = lists.delete(table, delete)
        return report(f"Deleted {gone.name}. Rows: {gone.rows:,}.", as_json, deleted=gone.name)
    for warning in lists.unreadable(table):
        err.print(plain(warning), style="yellow")
    every = [(e, datetime.fromtimestamp(e.saved_at).astimezone()) for e in lists.every_list(table)]
    if as_json:
        data = [
            {"name": e.name, "rows": e.rows, "columns": e.header, "saved_at": at.isoformat()}
            for e, at in every
        ]
        return print_json({"lists": data})
    for each, at in every:
        out.print(plain(f"{at:%F %R} {each.rows:>9,} rows  {each.name}"), soft_wrap=True)
    if not every:
        err.print("No lists yet. Add one with `morpheus enrich FILE`.")
    return None


@app.command()
def correct(
    seller: Annotated[str, typer.Argument(help="A domain or name.")],
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FIELD=VALUE...", help="An empty value withdraws what was supplied."
        ),
    ] = None,
    owner: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Confirm that this listed name owns the website."),
    ] = None,
    stage: StageOption = "local",
    as_json: JsonOption = False,
) -> None:
    """Set a seller's facts yourself. They outrank research, and survive a refresh."""
    from morpheus_cli.sellers import results as shown
    from morpheus_cli.sellers import runs
    from morpheus_sales.results.result import Result
    from morpheus_sales.sellers import corrections, finding

    if not ((given := parse_pairs(values, "FIELD=VALUE")) or owner):
        raise MorpheusError("invalid_input", "Give FIELD=VALUE, such as employees=40, or --owner.")
    target = connect(stage)
    store = runs.store_of(target)
    record = finding.find(store, seller)
    if not owner and (wrong := finding.wrongly_listed(record, seller)):
        raise MorpheusError(
            "invalid_input", f"{record.review_reason(min(wrong))} Or add --owner NAME."
        )
    record = corrections.correct(store, record, given, runs.user_of(target), owner or ())
    if target.settings.enrichment.enabled:
        corrections.send_to_hubspot(record, runs.queue_of(target, "Hubspot"))
    result = Result.of(record, store.settings)
    if as_json:
        print_json({"ok": True} | result.as_data())
    else:
        shown.print_evidence(result)
