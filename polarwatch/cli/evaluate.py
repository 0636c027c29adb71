import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

from polarwatch.cli.options import BackendOption
from polarwatch.cli.regard import Weights
from polarwatch.inference.backends import Backend
from polarwatch.records import InputError

CHECKOUT = Path(__file__).parents[2]  # site-packages, if a wheel was installed

Labels = Annotated[
    list[Path] | None,
    typer.Argument(
        help="Labelled spans, as JSON Lines in the shape that `regard` prints.",
        exists=True,
        dir_okay=False,
    ),
]
Public = Annotated[
    Path | None,
    typer.Option(
        help="The folder of public labelled sets that the model card describes. Needs a checkout.",
        exists=True,
        file_okay=False,
    ),
]
Corpora = Annotated[
    Path | None,
    typer.Option(
        help="The folder of corpora whose passages the model card describes. Needs a checkout.",
        exists=True,
        file_okay=False,
    ),
]


def evaluate(
    labels: Labels = None,
    public: Public = None,
    corpora: Corpora = None,
    split: Annotated[Literal["dev", "test"], typer.Option(help="Public split.")] = "test",
    backend: BackendOption = Backend.AUTO,
    weights: Weights = None,
) -> None:
    """Measure the regard model on labelled spans.

    Prints the measure, its value and the number of spans, separated by tabs.
    """
    from polarwatch.inference.regard.scorer import load_scorer
    from polarwatch.training.evaluation import own_figures
    from polarwatch.training.labels import read_examples

    if not (labels or public or corpora):
        raise InputError("Nothing to measure on. Name a file of labelled spans, or pass --public.")
    if public or corpora:
        require_recipes()
    examples = [example for path in labels or () for example in read_examples(path)]
    scorer = load_scorer(backend, weights)
    reports = [own_figures(scorer, examples)] if examples else []
    if public:
        from recipes.evaluation import public_figures

        reports.append(public_figures(scorer, public, split))
    if corpora:
        from recipes.sides import side_figures

        reports.append(side_figures(scorer, corpora))
    with reading_public_sets():
        for report in reports:
            for measure, value, count in report:
                typer.echo(f"{measure}\t{value:.3f}\t{count}")


def require_recipes() -> None:
    """Make the checkout's `recipes` importable, ahead of any other package of that name."""
    if not (CHECKOUT / "recipes/newsmtsc_roles.txt").is_file():
        raise InputError(
            "--public and --corpora need a checkout of polarwatch, because their readers "
            "(recipes/) are not in the installed package. Clone the repository, run `make install` "
            "in it, and use its .venv/bin/polarwatch."
        )
    sys.path.insert(0, str(CHECKOUT))


@contextmanager
def reading_public_sets() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(
            f"{error.filename} is missing. docs/regard-model.md lists the files."
        ) from None
