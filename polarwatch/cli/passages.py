from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from polarwatch.cli.corpus import Source, reads_files_or_monitor
from polarwatch.cli.output import Format, FormatOption, print_rows
from polarwatch.ingest.tally import say
from polarwatch.records import InputError, Record
from polarwatch.results import Quote
from polarwatch.wording import count

SHOWN = 50


@reads_files_or_monitor
def passages(
    source: Source,
    keyword: Annotated[
        str | None, typer.Argument(help="Without one, whole records are listed.")
    ] = None,
    side: Annotated[str | None, typer.Option(help="Only this side's.", metavar="NAME")] = None,
    account: Annotated[
        str | None, typer.Option(help="Only this show's or public account's.", metavar="NAME")
    ] = None,
    frame: Annotated[
        str | None,
        typer.Option(help="Only this frame of `explain`, by number or phrase.", metavar="NAME"),
    ] = None,
    search: Annotated[str, typer.Option(help="Only those with these words.", metavar="WORDS")] = "",
    limit: Annotated[
        int | None,
        typer.Option(
            help="List at most this many.",
            show_default=f"{SHOWN}; all in CSV and JSON",
            metavar="N",
            min=1,
        ),
    ] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """List passages in their authors' words, the earliest first."""
    from polarwatch.analysis.passages import Filter, find_passages
    from polarwatch.report.explanation import choose_subject, watched_keyword
    from polarwatch.report.explanation_text import quote_text

    if keyword and _is_path(keyword):
        source.reading.add_first(Path(keyword))
        keyword = None
    if frame and not keyword:
        raise InputError("--frame needs a keyword.")
    chosen, dates = Filter(side, account, search), source.dates
    pattern = chosen.pattern

    def keep(_: str, record: Record) -> bool:
        return not keyword and record.time.date() in dates and bool(pattern.search(record.text))

    with source.open(keyword, keep) as corpus:
        keyword = keyword and watched_keyword(corpus.study, keyword)
        spans = corpus.spans(dates)
        media = [medium for medium in spans if source.medium in (None, medium)]
        if spans and not media:
            raise InputError(f"No record is in {source.medium!r}. Choose from {', '.join(spans)}.")
        if keyword and frame:
            media = [choose_subject(corpus, keyword, dates, source.medium, ()).medium]
        found = find_passages(corpus, keyword, media, dates, chosen, frame)
        if form is not Format.TABLE:
            names = [field.name for field in fields(Quote)]
            rows = (
                {x: getattr(one, x) for x in names} | {"time": one.time.isoformat()}
                for one in found
            )
            print_rows(names, (list(row.values()) for row in islice(rows, limit)), form)
            return
        shown = [quote_text(one, reach=None) for one in islice(found, limit or SHOWN)]
        print("\n\n".join(shown) or "No passage fits.")
        if more := sum(1 for _ in found):
            say(f"There are {count(more)} more. Raise --limit, or use --format csv.")


def _is_path(argument: str) -> bool:
    """A folder may have the name of the keyword that it is about, so one needs a slash.

    A keyword may have a slash too, as "9/11" has. A missing path is told by its ends or its dot.
    """
    if "/" not in argument:
        return Path(argument).is_file()
    return Path(argument).exists() or "." in argument or "/" in (argument[0], argument[-1])
