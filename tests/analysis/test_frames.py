from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polarwatch.analysis.change import change
from polarwatch.analysis.clustering import successors
from polarwatch.analysis.corpus import Use, units_of, vectors_of
from polarwatch.analysis.drivers import drivers, without
from polarwatch.analysis.frame_labels import labels
from polarwatch.analysis.frames import Frames, moved_frames, share
from polarwatch.analysis.polarization import divergence
from polarwatch.analysis.regard_difference import Sample
from polarwatch.results import Quote

PHRASES = (
    "end [police] brutality",
    "defund the [police] @jane_doe",
    "[police] reform",
    "[police] week",
)
DIMENSIONS = 128
START = datetime(2020, 5, 1, tzinfo=UTC)


def use(random, side, account, frame, *, day=0, shift=0, noise=0.05):
    vector = random.normal(0, noise, DIMENSIONS)
    vector[[0, 1 + frame, -1]] += 1, 0.6, shift
    marked = f"so we say {PHRASES[frame]}"
    place = marked.index("["), marked.index("]") - 1
    text = marked.replace("[", "").replace("]", "")
    quote = Quote(side, START + timedelta(day), f"{side}{account}", None, text, *place)
    unit_length = (vector / np.linalg.norm(vector)).astype(np.float32)
    return Use(quote, f"account:{side}{account}", True, int(random.integers(2**62)), unit_length)


def talk(side, shares, n=150, accounts=40, seed=0, **more):
    random = np.random.default_rng([seed, ord(side)])
    frames = np.repeat(range(len(shares)), np.round(np.multiply(shares, n)).astype(int))
    return [use(random, side, random.integers(accounts), frame, **more) for frame in frames]


def test_planted_frames_are_found_named_and_counted():
    a, b = talk("a", [0.6, 0.1, 0.3]), talk("b", [0.1, 0.5, 0.4])
    frames = Frames.find("police", a + b)
    found = zip(frames.labels, frames.samples(a), frames.samples(b), strict=True)
    assert {label: (x.mean, y.mean) for label, x, y in found} == {
        "end police brutality": (0.6, 0.1),
        "defund the police": (0.1, 0.5),  # without the handle
        "police reform": (0.3, 0.4),
    }
    assert frames.mix_share(a, b) > 0.8


def test_shift_within_frames_is_no_change_of_mix():
    a, b = talk("a", [0.3, 0.3, 0.4]), talk("b", [0.3, 0.3, 0.4], shift=0.2)
    assert divergence(units_of(a), units_of(b)) > 0.01
    assert Frames.find("police", a + b).mix_share(a, b) < 0.2


@pytest.mark.parametrize("n", [0, 4, 15, 300])
def test_talk_that_is_all_alike_has_no_frames(n):
    frames = Frames.find("police", talk("a", [1], n) + talk("b", [1], n))
    assert (frames.labels, frames.members([]), frames.moves([], [])) == ([], [], [])


def test_neither_a_pasted_text_nor_one_account_makes_a_frame():
    random, usual = np.random.default_rng(1), talk("a", [0.5, 0.5]) + talk("b", [0.5, 0.5])
    pasted = [use(random, "a", f"new{n}", 2, noise=0.005) for n in range(200)]
    one_account = [use(random, "b", "busy", 3) for _ in range(200)]
    assert len(Frames.find("police", usual + pasted + one_account)) == 2
    many_voices = [use(random, "a", f"new{n}", 2) for n in range(40)]
    assert len(Frames.find("police", usual + many_voices)) == 3


def test_examples_are_of_different_accounts():
    a = talk("a", [0.5, 0.5], accounts=8)
    frames = Frames.find("police", a + talk("b", [0.5, 0.5]))
    first, second = frames.examples(0, frames.members(a)[0])
    assert first.speaker != second.speaker
    assert frames.labels[0] in first.text


def test_frames_keep_their_identity_when_a_new_one_appears():
    old = talk("a", [0.7, 0.3]) + talk("b", [0.7, 0.3])
    new = old + talk("a", [0, 0.9, 0, 0.6], 300, seed=1, day=40)
    then, now = Frames.find("police", old), Frames.find("police", new)
    continued = successors(then.centres, now.centres, vectors_of(new))
    assert continued == {now.labels.index(label): at for at, label in enumerate(then.labels)}
    assert continued == {0: 1, 1: 0}
    assert now.labels[2] == "police week"


def test_only_the_frames_that_moved_are_reported():
    before = talk("a", [0.5, 0.1, 0.4]) + talk("b", [0.5, 0.1, 0.4])
    after = talk("a", [0.5, 0.1, 0.4], seed=1) + talk("b", [0.1, 0.5, 0.4], seed=1)
    moves = {(x.label, x.side, x.before, x.after) for x in moved_frames("police", before, after)}
    assert moves == {("end police brutality", "b", 0.5, 0.1), ("defund the police", "b", 0.1, 0.5)}


def test_no_share_moves_by_more_than_all():
    before, after = talk("a", [1, 0], 40), talk("a", [0.1, 0.9], 40, seed=1)
    fall, rise = sorted(moved_frames("police", before, after), key=lambda move: move.after)
    assert (fall.low, rise.before, rise.after, rise.high) == (-1, 0, 0.9, 1)


def test_label_has_no_rare_phrase_and_no_part_of_the_keyword():
    def saying(text, n):
        start = text.index("climate change")
        quote = Quote("a", START, "a", None, text, start, start + len("climate change"))
        return [Use(quote, f"{text} {at}", True, hash((text, at)), None) for at in range(n)]

    plain = saying("it is climate change, and the climate didn't change", 500)
    others, rare = saying("a climate change plan", 500), saying("he believed in climate change", 9)
    assert labels("climate change", [plain + rare, others]) == [[], ["climate change plan"]]
    common = saying("he believed in climate change", 12)
    assert labels("climate change", [plain + common, others])[0] == ["believed in climate change"]


def test_share_interval_covers_when_accounts_have_their_own_habits():
    random, covered = np.random.default_rng(0), 0
    for _ in range(600):
        units = np.repeat(range(30), random.geometric(0.2, 30))
        habits = random.beta(1, 3, 30)
        found = share(Sample.of((random.random(len(units)) < habits[units]).astype(float), units))
        covered += found.low <= 0.25 <= found.high
    assert 0.93 <= covered / 600 <= 0.98


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(3, 8))
def test_divergence_without_a_driver_is_that_of_the_other_mentions(seed, shows):
    def as_shows(uses):
        return [replace(x, unit=f"show:{x.unit}:{at % 2}") for at, x in enumerate(uses)]

    a, b = (
        as_shows(talk(side, [0.5, 0.5], 30, shows, seed, shift=shift))
        for side, shift in [("a", 0), ("b", 0.3)]
    )
    found = drivers(a, b)
    assert found
    for driver in found:
        rest = divergence(units_of(without(a, driver)), units_of(without(b, driver)))
        assert driver.divergence_without == pytest.approx(rest)


def test_private_person_is_never_a_driver():
    random, a = np.random.default_rng(0), talk("a", [1])
    b = talk("b", [1]) + [use(random, "b", "loud", 1) for _ in range(60)]
    b += [use(random, "b", "louder", 1) for _ in range(80)]
    assert [one.speaker for one in drivers(a, b)[:2]] == ["blouder", "bloud"]
    b = [replace(x, is_named=x.quote.speaker != "blouder") for x in b]
    assert drivers(a, b)[0].speaker == "bloud"


def test_change_that_newcomers_bring_is_absent_among_the_same_accounts():
    random, a = np.random.default_rng(0), talk("a", [1]) + talk("a", [1], seed=1, day=30)
    b = talk("b", [1]) + talk("b", [1], seed=1, day=30)
    b += [use(random, "b", f"new{n}", 1, day=30) for n in range(80)]
    found = change((a, b), date(2020, 5, 31), Frames.find("police", a + b), ("a", "b"), [[], []])
    assert (found.before.n_b, found.after.n_b) == (150, 230)
    assert 0 < found.low < found.difference < found.high
    assert found.difference == pytest.approx(0.36 / 1.68 * (80 / 230) ** 2, rel=0.15)
    assert found.same_units.low < 0 < found.same_units.high < 0.002
    assert found.percentile is None
