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
    """Score mentions that have no regard yet. Pass --backend to switch to another model."""
    from polarwatch.inference.regard.scorer import load_scorer
    from polarwatch.jobs import model_change as switching
    from polarwatch.offline import mention_regard
    from polarwatch.storage.settings import REGARD_MODEL, setting

    # POLARWATCH_BACKEND is set for a whole machine, so it must not switch a database's model.
    source = context.get_parameter_source("backend")
    may_switch = backend is not Backend.AUTO and source and source.name == "COMMANDLINE"
    with open_monitor(database) as db:
        old = setting(db, REGARD_MODEL)
        if may_switch or not old:
            scorer = load_scorer(backend)
        else:
            fits = RECIPES.get(backend) in old.split("/")
            try:
                scorer = load_scorer(backend if fits else Backend.AUTO, None, old)
            except BackendUnfit as error:
                raise InputError(f"{error} {_HOW_TO_SWITCH}") from None
            if scorer.identity != old:
                raise InputError(
                    f"This database holds regard from the model '{old}', and this polarwatch has "
                    f"'{scorer.identity}'. Nothing was changed. {_HOW_TO_SWITCH}"
                )
        if old != scorer.identity and not set_aside_sealed:
            refuse_if_sealed(db, REGARD_MODEL)
        with progress_bar("Scoring") as show:
            done = switching.rescore(
                db, scorer.identity, partial(mention_regard.score, scorer), show
            )
    print(outcome(REGARD_MODEL, old, scorer.identity, done))
