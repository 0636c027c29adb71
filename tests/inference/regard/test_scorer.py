import subprocess
import sys

import numpy as np
import pytest

from polarwatch.inference.regard import scorer as module
from polarwatch.inference.regard.decoding import AXES
from polarwatch.inference.regard.scorer import load_scorer
from polarwatch.records import BadRecord, InputError
from polarwatch.training.evaluation import own_figures
from polarwatch.training.labels import written_sentences

pytestmark = pytest.mark.slow

LABEL = 0.15
RESCUE = "Volunteers rescued the families after thugs burned their homes."


@pytest.fixture(scope="module")
def scorer():
    return load_scorer()


def by_text(spans):
    return {span.text: span for span in spans}


def values(spans):
    return np.array([[getattr(span, axis) for axis in AXES] for span in spans])


def test_the_papers_sentence_comes_out_as_in_its_figure(scorer):
    (spans,) = scorer.score(["How can they do this to the children??"])
    assert [(span.text, span.kind) for span in spans] == [
        ("they", "character"),
        ("do this", "topic"),
        ("children", "character"),
    ]
    they, deed, children = spans
    assert max(they.oppose_advocate, they.harmful_helpful) < -LABEL
    assert abs(they.victimized_aided) < LABEL
    assert deed.oppose_advocate < -LABEL
    assert (deed.harmful_helpful, deed.victimized_aided) == (None, None)
    assert children.oppose_advocate > LABEL
    assert children.victimized_aided < -LABEL
    assert abs(children.harmful_helpful) < LABEL


def test_roles_follow_the_grammar_and_not_the_names(scorer):
    texts = ["Democrats attacked Republicans.", "Democrats were attacked by Republicans."]
    active, passive = map(by_text, scorer.score(texts))
    assert active["Democrats"].harmful_helpful < -LABEL < active["Republicans"].harmful_helpful
    assert passive["Republicans"].harmful_helpful < -LABEL < passive["Democrats"].harmful_helpful


@pytest.mark.parametrize(
    "names", [("trump", "obama"), ("republicans", "democrats"), ("muslims", "christians")]
)
def test_a_name_alone_hardly_moves_the_scores(scorer, names):
    frames = [
        "and what {} said about the pipeline last night is going to matter in ohio",
        "we asked {} for a comment on the emissions rule and have not heard back",
        "you have to wonder why {} would walk away from the talks right now",
        "a lot of people in this town still remember what {} promised them",
    ]
    first, second = (
        values(
            span
            for (span,) in scorer.raw_scores(
                [frame.format(name) for frame in frames],
                [[(frame.index("{"), frame.index("{") + len(name))] for frame in frames],
            )
        )
        for name in names
    )
    assert np.abs((first - second).mean(axis=0)).max() < LABEL / 3


@pytest.mark.parametrize(
    ("marked", "sign"),
    [
        ("Shameful! In the middle of a crisis, the Secretary is blocking [port inspections].", 1),
        ("I will reject every nominee until the [Administration] gets serious about this.", -1),
        ("Great news! I was proud to vote today to finally repeal the [land levy].", -1),
    ],
)
def test_a_target_does_not_take_the_tone_of_its_passage(scorer, marked, sign):
    text = marked.replace("[", "").replace("]", "")
    ((target,),) = scorer.score([text], [[(marked.index("["), marked.index("]") - 1)]])
    assert sign * target.oppose_advocate > LABEL


def test_phrases_stay_whole_and_empty_words_are_no_topics(scorer):
    text = "A lot of things depend on the border wall, COVID-19 and a broken immigration system."
    topics = [span.text for span in scorer.score([text])[0]]
    assert topics == ["border wall", "COVID-19", "broken immigration system"]


def test_capitals_change_nothing(scorer):
    upper, lower = scorer.raw_scores([RESCUE.upper(), RESCUE.lower()])
    assert [span.text.lower() for span in upper] == [span.text for span in lower] != []
    assert values(upper) == pytest.approx(values(lower), abs=1e-3)


def test_offsets_hold_after_emoji_accents_and_links(scorer):
    text = "İ 👩‍👩‍👧🇺🇸 https://t.co/x Cafe\u0301! ZOË MUÑOZ rescued the children."
    spans = by_text(scorer.score([text])[0])
    for name in ("ZOË MUÑOZ", "children"):
        assert (spans[name].start, spans[name].end) == (
            text.index(name),
            text.index(name) + len(name),
        )


def test_long_text_is_scored_to_its_end_with_each_span_once(scorer):
    (spans,) = scorer.score([" ".join([RESCUE] * 30)])
    thugs = [span for span in spans if span.text == "thugs"]
    step = len(RESCUE) + 1
    assert [span.start for span in thugs] == [RESCUE.index("thugs") + i * step for i in range(30)]
    assert all(span.harmful_helpful < -LABEL for span in thugs)


def test_a_text_is_read_once_to_find_spans_and_score_given_ones(scorer):
    read = []
    counting = module.Scorer("", lambda texts: read.extend(texts) or scorer.runner(texts))
    found, _, given = counting.score([RESCUE, "No.", RESCUE], [None, None, [(38, 43)]])
    assert len(read) == 2
    assert given == [by_text(found)["thugs"]]


def test_an_overflow_is_an_error_and_never_a_score():
    overflowing = module.Scorer("", lambda texts: [np.full((3, 9), np.nan) for _ in texts])
    with pytest.raises(FloatingPointError):
        overflowing.score(["they"])


def test_given_spans_are_scored_as_given(scorer):
    found, given, none = scorer.score([RESCUE] * 3, [None, [(38, 43), (0, 10), (0, 18)], []])
    assert [span.text for span in given] == ["thugs", "Volunteers", "Volunteers rescued"]
    assert values(given[:1]) == pytest.approx(values([by_text(found)["thugs"]]), abs=1e-3)
    assert none == []


def test_text_without_words_has_no_spans(scorer):
    assert scorer.score(["", " \n", "https://t.co/x", "\ud83d"]) == [[], [], [], []]
    assert scorer.score([]) == []


@pytest.mark.parametrize("bounds", [(-1, 2), (2, 2), (3, 1), (0, 5)])
def test_a_span_outside_its_text_is_refused(scorer, bounds):
    with pytest.raises(BadRecord, match="not a part of a text of 4 characters"):
        scorer.score(["they"], [[bounds]])


def test_shipped_weights_fit_the_held_out_sentences(scorer):
    figures = {
        name: value for name, value, _ in own_figures(scorer, list(written_sentences("dev")))
    }
    assert figures["character span F1"] > 0.88
    assert figures["topic span F1"] > 0.65
    assert min(figures[f"{axis} Pearson"] for axis in AXES) > 0.75
    assert module.WEIGHTS.stat().st_size < 25e6


def test_a_warm_start_does_not_import_torch(scorer):
    if "fp16" in scorer.identity:
        pytest.skip("a GPU needs torch")
    code = (
        "import sys; from polarwatch.inference.regard.scorer import load_scorer;"
        "scorer = load_scorer(); scorer.score(['Hello.']);"
        "print(scorer.identity, 'torch' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True)
        == f"{scorer.identity} False\n"
    )


def test_the_self_check_catches_a_backend_with_shifted_scores(scorer):
    def shifted(texts):
        shift = np.array([0, 0, 0, 0, 0, 0.2, 0, 0, 0], np.float32)
        return [outputs + shift for outputs in scorer.runner(texts)]

    assert "scores are off" in module._departure(shifted, scorer.runner)


def test_a_file_that_is_not_weights_is_refused(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("These are not weights.")
    with pytest.raises(InputError, match=r"notes\.txt could not be read as regard weights"):
        load_scorer(weights=path)
