"""Finding a keyword's frames, the recurring ways in which it is used, by clustering vectors."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polarwatch.analysis.corpus import Use, vectors_of
from polarwatch.analysis.polarization import Floats
from polarwatch.periods import ROLLING_DAYS

MAX_FRAMES = 10  # as many as a reader can take in
MIN_GAIN = 0.01  # of the variance: what one more frame must explain in a large sample
CHANCE_GAIN = 3  # over the number of mentions: what it explains besides in a small one
MIN_TEXTS = 10  # in a frame, with copies counted once
MIN_UNITS = 5  # in a frame, by Kish's effective number
PASTED_COSINE = 0.95  # two mentions that are this close stand in nearly the same sentence
UNIT_WEIGHT = 10  # mentions: the most that one unit counts for
FITTED = 4_000  # mentions, and a quarter as many again from the last 30 days
COMPONENTS = 50
STARTS = 16
SAME_FRAME = 0.5  # the share of their mentions that two frames have in common, if they are one

Indices = NDArray[np.intp]


def find_centres(uses: Sequence[Use], seed: int = 0) -> Floats:
    """The frames' mean vectors, the most used first. There is none if the uses are too few."""
    uses = _fitted(uses)
    if len(uses) < MIN_TEXTS:
        return np.empty((0, 0))
    vectors = vectors_of(uses)
    units = np.unique([f"{use.quote.side} {use.unit}" for use in uses], return_inverse=True)[1]
    originality = 1 / (vectors @ vectors.T >= PASTED_COSINE).sum(1).clip(1)
    weights = originality * np.minimum(1, UNIT_WEIGHT / np.bincount(units, originality))[units]
    frames = _k_means(vectors, weights, seed)
    centres = [
        np.average(vectors[frames == frame], 0, weights[frames == frame])
        for frame, _ in Counter(frames.tolist()).most_common()
        for by_unit in [np.bincount(units, weights * (frames == frame))]
        if originality[frames == frame].sum() >= MIN_TEXTS
        and by_unit.sum() ** 2 / (by_unit @ by_unit) >= MIN_UNITS
    ]
    return np.array(centres).reshape(len(centres), vectors.shape[1])


def nearest(centres: Floats, vectors: NDArray[np.float32]) -> Indices:
    """The frame of each vector."""
    if not len(vectors):
        return np.empty(0, np.intp)
    closeness = vectors @ centres.T.astype(np.float32) - np.vecdot(centres, centres) / 2
    return np.asarray(closeness.argmax(1))


def successors(old: Floats, new: Floats, vectors: NDArray[np.float32]) -> dict[int, int]:
    """For each new frame that holds much the same mentions as an old one, the old one's index."""
    from scipy.optimize import linear_sum_assignment

    if not (len(old) and len(new)):
        return {}
    shared = np.zeros((len(new), len(old)))
    np.add.at(shared, (nearest(new, vectors), nearest(old, vectors)), 1)
    dice = 2 * shared / np.add.outer(shared.sum(1), shared.sum(0)).clip(1)
    pairs = zip(*linear_sum_assignment(dice, maximize=True), strict=True)
    return {int(i): int(j) for i, j in pairs if dice[i, j] >= SAME_FRAME}


def _fitted(uses: Sequence[Use]) -> list[Use]:
    """A sample in which neither the larger side nor a long history hides a frame."""
    by_side = defaultdict(list)
    for use in sorted(uses, key=lambda use: use.fingerprint):
        by_side[use.quote.side].append(use)
    if not by_side:
        return []
    quota = FITTED // len(by_side)
    recent = max(use.quote.time for use in uses) - timedelta(ROLLING_DAYS)
    return [
        use
        for _, own in sorted(by_side.items())
        for use in own[:quota] + [x for x in own[quota:] if x.quote.time > recent][: quota // 4]
    ]


def _k_means(vectors: NDArray[np.float32], weights: Floats, seed: int) -> Indices:
    """Add clusters for as long as each explains enough more of the variance."""
    spread = weights @ np.square(vectors - np.average(vectors, 0, weights)).sum(1)
    best = np.zeros(len(vectors), np.intp)
    most = min(MAX_FRAMES, int(weights.sum() // MIN_TEXTS))
    if most < 2:
        return best
    from sklearn.decomposition import PCA

    points = PCA(min(COMPONENTS, *vectors.shape), svd_solver="covariance_eigh").fit_transform(
        vectors
    )
    left = weights @ np.square(points - np.average(points, 0, weights)).sum(1)
    for count in range(2, most + 1):
        fit = _best_fit(points, weights, best, count, seed)
        if (left - fit.inertia_) / spread < MIN_GAIN + CHANCE_GAIN / weights.sum():
            break
        best, left = fit.labels_, fit.inertia_
    return best


def _best_fit(points: Floats, weights: Floats, fewer: Indices, count: int, seed: int) -> Any:
    """Random starts alone often miss the best fit. So each of the `fewer` clusters is split too."""
    from sklearn.cluster import KMeans

    fits = [KMeans(count, n_init=STARTS, random_state=seed).fit(points, sample_weight=weights)]
    clusters = [points[fewer == one] for one in np.unique(fewer)]
    centres = np.array([own.mean(0) for own in clusters])
    for at, own in enumerate(clusters):
        step = np.linalg.eigh((own - centres[at]).T @ (own - centres[at]))[1][:, -1] / 100
        start = np.vstack([np.delete(centres, at, 0), centres[at] - step, centres[at] + step])
        fits.append(KMeans(len(start), init=start, n_init=1).fit(points, sample_weight=weights))
    return min(fits, key=lambda fit: fit.inertia_)
