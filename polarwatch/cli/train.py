import os
from pathlib import Path
from typing import Annotated

import typer

from polarwatch.cli.evaluate import Corpora, Labels, Public, reading_public_sets, require_recipes
from polarwatch.cli.regard import Weights
from polarwatch.records import InputError, Record

DISTIL_SHARE = 0.1  # the time spent labelling, as a share of --minutes


def train(
    output: Annotated[Path, typer.Option(help="Where to save the weights.", dir_okay=False)],
    labels: Labels = None,
    public: Public = None,
    corpora: Corpora = None,
    distil: Annotated[
        list[Path] | None,
        typer.Option(help="Records for the entailment model to label. Repeatable.", exists=True),
    ] = None,
    weights: Weights = None,
    untrained: Annotated[
        bool, typer.Option("--untrained", help="Start from the base model alone.")
    ] = False,
    minutes: Annotated[float, typer.Option(help="How long to train.", min=0.01)] = 20,
    steps: Annotated[
        int | None, typer.Option(help="Train for this many batches instead.", min=1)
    ] = None,
    int8: Annotated[
        bool, typer.Option("--int8", help="Faster on a CPU with VNNI. Needs a C++ compiler.")
    ] = False,
    seed: int = 0,
) -> None:
    """Fine-tune the regard model on labelled spans, or train it anew."""
    if not (labels or public or corpora):
        raise InputError("Nothing to train on. Name a file of labelled spans, or pass --public.")
    if untrained and (weights or distil):
        raise InputError("--untrained cannot go with --weights or --distil, which need a model.")
    if output.exists():
        raise InputError(f"{output} exists. Name a new file, so that nothing is overwritten.")
    if not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        raise InputError(f"{output.parent} is not a folder that can be written to.")
    if public or corpora:
        require_recipes()

    from polarwatch.inference.regard.scorer import WEIGHTS, check_weights, load_scorer
    from polarwatch.training import datasets, fine_tuning
    from polarwatch.training.distillation import distil as label_texts
    from polarwatch.training.labels import read_examples

    check_weights(weights or WEIGHTS)
    own = [example for path in labels or () for example in read_examples(path)]
    mix = datasets.written_datasets()
    if public:
        from recipes.datasets import public_datasets

        with reading_public_sets():
            mix += public_datasets(public)
    if corpora:
        from recipes.datasets import passage_dataset

        with reading_public_sets():
            mix.append(passage_dataset(corpora))
    if distil:
        labelled = label_texts(
            _texts(distil), load_scorer("torch", weights), DISTIL_SHARE * minutes
        )
        mix.append(datasets.distilled_dataset(list(labelled)))
    if own:
        mix.append(datasets.own_dataset(own, mix))
    start = None if untrained else weights or WEIGHTS
    fine_tuning.train(mix, output, start=start, minutes=minutes, steps=steps, int8=int8, seed=seed)


def _texts(paths: list[Path]) -> list[str]:
    from polarwatch.ingest.cleaning import clean
    from polarwatch.ingest.files import ReadOptions, find_files, read_files

    items = read_files(find_files(paths, ReadOptions()), ReadOptions())
    if texts := [clean(item).text for item in items if isinstance(item, Record)]:
        return texts
    raise InputError("--distil: these files hold no records. `polarwatch read` shows why.")
