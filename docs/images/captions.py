"""Draws captions.png from `polarwatch export --period year --format csv` on standard input."""

import csv
import sys
from pathlib import Path

import matplotlib.pyplot as plt

rows = [row for row in csv.DictReader(sys.stdin) if row["period"] < "2020"]
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
for keyword, colour in (("climate change", "#0072b2"), ("global warming", "#d55e00")):
    years, sp, divergence, low, high = (
        [float(row[name]) for row in rows if row["keyword"] == keyword]
        for name in ("period", "sp", "divergence", "low", "high")
    )
    left.plot(years, sp, "o-", color=colour, label=keyword)
    right.plot(years, divergence, "o-", color=colour)
    right.fill_between(years, low, high, color=colour, alpha=0.15, linewidth=0)
left.set(title="sp, the published measure", ylim=(0, 0.25))
left.legend(frameon=False, loc="lower left")
right.set_title("divergence, with its 95% interval")
right.axhline(0, color="grey", linewidth=0.5)
for axes in (left, right):
    axes.spines[["top", "right"]].set_visible(False)
figure.suptitle("CNN against Fox News, by year")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
