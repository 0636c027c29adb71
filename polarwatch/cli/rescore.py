from functools import partial

from polarwatch.cli.options import BackendOption, DatabaseOption, find_database
from polarwatch.cli.output import progress_bar
from polarwatch.cli.switching import SetAsideOption, outcome, refuse_if_sealed
from polarwatch.inference.backends import Backend


def rescore(
    backend: BackendOption = Backend.AUTO,
    set_aside_sealed: SetAsideOption = False,
    database: DatabaseOption = None,
) -> None:
    """Move the database to this machine's regard model, or fill in the regard that it lacks."""
    from polarwatch.inference.regard.scorer import load_scorer
    from polarwatch.storage.database import open_database
    from polarwatch.storage.sealing import REGARD_MODEL
    from polarwatch.storage.settings import setting
    from polarwatch.streams import regard, switching

    with open_database(find_database(database)) as db:
        old, scorer = setting(db, REGARD_MODEL), load_scorer(backend)
        if old != scorer.identity and not set_aside_sealed:
            refuse_if_sealed(db, REGARD_MODEL)
        with progress_bar("Scoring") as show:
            done = switching.rescore(db, scorer.identity, partial(regard.score, scorer), show)
    print(outcome(REGARD_MODEL, old, scorer.identity, done))
