from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from polarwatch.cli.options import DatabaseOption, open_monitor
from polarwatch.records import InputError, Label, Name, explain, printable
from polarwatch.study import SOCIAL


def forget(
    source: Annotated[str, typer.Option(help="Where it was posted, as in the records.")],
    account: Annotated[
        list[str] | None, typer.Option(help="Forget all its posts, past and future. Repeatable.")
    ] = None,
    post: Annotated[
        list[str] | None, typer.Option(help="A record's id. Repeatable.", metavar="ID")
    ] = None,
    medium: Annotated[str, typer.Option(help="The medium of --post.")] = SOCIAL,
    database: DatabaseOption = None,
) -> None:
    """Remove an account or a post permanently. A replay cannot bring it back."""
    from polarwatch.storage import forgetting

    if not (account or post):
        raise InputError("Say what to forget, with --account or --post.")
    try:
        medium, source = TypeAdapter(list[Label]).validate_python([medium, source])
        accounts, posts = (
            TypeAdapter(list[Name]).validate_python(x or []) for x in (account, post)
        )
    except ValidationError as error:
        raise InputError(f"No record can have such a name: {explain(error)}") from None
    with open_monitor(database) as db:
        gone = forgetting.forget(db, medium, source, accounts, posts)
        print(f"Records removed: {gone.records:,}. Rejected messages removed: {gone.rejects:,}.")
        if not gone.records:
            sources = ", ".join(f"{s} ({m})" for m, s in forgetting.stored_sources(db)) or "none"
            print(printable(f"If you expected some, check --source. Stored are: {sources}."))
