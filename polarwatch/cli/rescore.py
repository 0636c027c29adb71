from functools import partial

import typer

from polarwatch.cli.model_change import SetAsideOption, outcome, refuse_if_sealed
from polarwatch.cli.options import BackendOption, DatabaseOption, open_monitor
from polarwatch.cli.output import progress_bar
from polarwatch.inference.backends import RECIPES, Backend
from polarwatch.inference.backends.network import BackendUnfit
from polarwatch.records import InputError

_HOW_TO_SWITCH = (
    "To replace all of the database's regard with this machine's, name a backend, as in "
    "`polarwatch rescore --backend openvino`."
)


def rescore(
    context: typer.Context,
    backend: BackendOption = Backend.AUTO,
    set_aside_sealed: SetAsideOption = False,
    database: DatabaseOption = None,
) -> None:
    """Score mentions that lack regard from this version's model. --backend switches precision."""
    from polarwatch.inference.regard.scorer import load_scorer
    from polarwatch.jobs import model_change as switching
    from polarwatch.offline import mention_regard
    from polarwatch.storage.regard_upgrade import is_newer, may_follow, newest_model
    from polarwatch.storage.settings import REGARD_MODEL, setting

    # POLARWATCH_BACKEND is set for a whole machine, so it must not switch a database's model.
    source = context.get_parameter_source("backend")
    may_switch = backend is not Backend.AUTO and source and source.name == "COMMANDLINE"
    with open_monitor(database) as db:
        old, newest = setting(db, REGARD_MODEL), newest_model(db)
        if may_switch or not newest:
            scorer = load_scorer(backend)
        else:
            fits = RECIPES.get(backend) in newest.split("/")
            try:
                scorer = load_scorer(backend if fits else Backend.AUTO, None, newest)
            except BackendUnfit as error:
                raise InputError(f"{error} {_HOW_TO_SWITCH}") from None
            if not may_follow(scorer.identity, newest):
                raise InputError(
                    f"This database's regard model is '{newest}', and this polarwatch has "
                    f"'{scorer.identity}'. Nothing was changed. {_HOW_TO_SWITCH}"
                )
        if not (old == scorer.identity or is_newer(scorer.identity, old) or set_aside_sealed):
            refuse_if_sealed(db, REGARD_MODEL)
        with progress_bar("Scoring") as show:
            score = partial(mention_regard.score, scorer)
            done = switching.rescore(
                db, scorer.identity, score, show, set_aside_sealed=set_aside_sealed
            )
    print(outcome(REGARD_MODEL, old, scorer.identity, done))
