import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polarwatch.cli.corpus import Source, reads_files_or_monitor
from polarwatch.cli.explain import Form
from polarwatch.cli.options import SampleOption
from polarwatch.ingest.tally import say
from polarwatch.periods import ALWAYS
from polarwatch.records import InputError, printable

if TYPE_CHECKING:
    from polarwatch.analysis.audit_sheet import Key

_NEXT_STEPS = """Wrote {passages:,} passages to {sheet}, and their key to {key}.
Keep the key, and give the coder only the sheet, with this instruction:

  In the column `regard`, say how the author regards the word in [[ ]]:
  -0.6 opposes, -0.3 leans against, 0 neither or unclear, 0.3 leans toward, 0.6 advocates.
  That is the model's scale. Go on to -1 or 1 only for outright hatred or devotion.
  Work from the top, and skip no row.

Then run this command again, with --coded {sheet}"""


@reads_files_or_monitor
def audit(
    source: Source,
    keyword: Annotated[str, typer.Argument(help="A word or phrase.")],
    sheet: Annotated[
        Path | None,
        typer.Option(
            help="Write the sheet here.", show_default="KEYWORD-audit.csv", metavar="FILE"
        ),
    ] = None,
    size: Annotated[
        int, typer.Option(help="Passages on the sheet, half a side.", metavar="N")
    ] = 200,
    coded: Annotated[
        Path | None, typer.Option(help="Read this coded sheet, CSV or XLSX.", metavar="FILE")
    ] = None,
    key: Annotated[
        Path | None,
        typer.Option(help="The sheet's key.", show_default="beside the sheet", metavar="FILE"),
    ] = None,
    sample: SampleOption = None,
    form: Annotated[Form, typer.Option("--format")] = Form.TEXT,
) -> None:
    """Draw a blind sample for a person to code. Given it back, correct the regard gap."""
    from polarwatch.offline.audit import AuditFiles, read_key, read_sheet, write_sheet
    from polarwatch.report.explanation import choose_subject, watched_keyword

    if coded:
        # A coder may return the sheet under another name. Its key lies where it was written.
        drawn = read_key(AuditFiles.named(keyword, sheet or coded, key).key, keyword)
        _check_same_choice(source, drawn)
        if source.reading.files:
            say("The key holds the mentions as they were at the draw, so no records are read.")
            source.reading.files.clear()
        found = read_sheet(coded, drawn, source.reading.options)
        print(json.dumps(found.to_dict(), indent=2, default=str) if form is Form.JSON else found)
        return
    files = AuditFiles.named(keyword, sheet, key)
    files.check_new()
    with source.open(keyword, lambda *_: False, chooses_sides=True) as corpus:
        keyword = watched_keyword(corpus.study, keyword)
        subject = choose_subject(corpus, keyword, source.dates, source.medium, source.side_names)
        drawn = write_sheet(corpus, subject, source.dates, files, size, sample)
    written = {name: printable(str(path)) for name, path in vars(files).items()}
    facts = written | vars(subject) | {"passages": len(drawn.ids), "model": drawn.model}
    print(json.dumps(facts, indent=2) if form is Form.JSON else _NEXT_STEPS.format(**facts))


def _check_same_choice(source: Source, key: "Key") -> None:
    """Options may be repeated from the draw, but they cannot change what the sheet is about."""
    sides = {side.strip().lower() for side in source.sides.split(",")} if source.sides else set()
    if (
        (source.dates != ALWAYS and (source.dates.first, source.dates.last) != key.dates)
        or source.medium not in (None, key.subject.medium)
        or (len(sides) == 2 and sides != set(key.subject.sides))
    ):
        raise InputError(
            f"The sheet was drawn for {printable(str(key.subject))}, {key.first_day} to "
            f"{key.last_day}. For other dates, sides or media, draw another."
        )
