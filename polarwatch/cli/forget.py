from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from polarwatch.cli.options import DatabaseOption, open_monitor
from polarwatch.ingest.tally import say
from polarwatch.records import InputError, Label, Name, explain, printable
from polarwatch.study import SOCIAL


def forget(
    source: Annotated[
        str | None, typer.Option(help="Where it was posted, as in the records.")
    ] = None,
    account: Annotated[
        list[str] | None, typer.Option(help="Forget all its posts, past and future. Repeatable.")
    ] = None,
    post: Annotated[
        list[str] | None, typer.Option(help="A record's id. Repeatable.", metavar="ID")
    ] = None,
    medium: Annotated[str, typer.Option(help="The medium of --post.")] = SOCIAL,
    cache: Annotated[
        bool, typer.Option("--cache", help="Just clear the cache. This needs no monitor.")
    ] = False,
    database: DatabaseOption = None,
) -> None:
    """Remove an account or a post permanently. A replay cannot bring it back.

    It also clears all that `analyze`, `explain` and `discover` have cached from files.
    """
    from polarwatch.offline.cache import clear_cache

    if not (account or post):
        if source or not cache:
            raise InputError("Say what to forget, with --account or --post, or give --cache alone.")
        print(f"The cache is empty. It held {clear_cache() / 1e6:,.1f} MB.")
        return
    if source is None:
        raise InputError("Say where it was posted, with --source.")
    try:
        medium, source = TypeAdapter(list[Label]).validate_python([medium, source])
        accounts, posts = (
            TypeAdapter(list[Name]).validate_python(x or []) for x in (account, post)
        )
    except ValidationError as error:
        raise InputError(f"No record can have such a name: {explain(error)}") from None
    try:
        _forget_stored(database, medium, source, accounts, posts)
    finally:  # neither part's failure may keep the other from being done
        if clear_cache():
            say("The cache of vectors and spans from files was cleared.")


def _forget_stored(
    database: str | None, medium: str, source: str, accounts: list[str], posts: list[str]
) -> None:
    from polarwatch.storage import forgetting

    with open_monitor(database) as db:
        gone = forgetting.forget(db, medium, source, accounts, posts)
        print(f"Records removed: {gone.records:,}. Rejected messages removed: {gone.rejects:,}.")
        if not gone.records:
            sources = ", ".join(f"{s} ({m})" for m, s in forgetting.stored_sources(db)) or "none"
            print(printable(f"If you expected some, check --source. Stored are: {sources}."))
