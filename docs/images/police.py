"""Draws police.png from `polarwatch export --period week --format csv` on standard input."""

import csv
import sys
from datetime import date
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.dates import DateFormatter, MonthLocator

rows = list(csv.DictReader(sys.stdin))
weeks = [date.fromisoformat(row["period"] + "-1") for row in rows]
democrats, republicans, divergence, low, high = (
    [float(row[name] or "nan") for row in rows]
    for name in ("n_a", "n_b", "divergence", "low", "high")
)
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
left.plot(weeks, democrats, "o-", color="#0072b2", label="Democrats")
left.plot(weeks, republicans, "o-", color="#d55e00", label="Republicans")
left.set_title("mentions")
left.legend(frameon=False, loc="upper left")
right.plot(weeks, divergence, "o-", color="black")
right.fill_between(weeks, low, high, color="black", alpha=0.12, linewidth=0)
right.set_title("divergence, with its 95% interval")
right.axhline(0, color="grey", linewidth=0.5)
for axes in (left, right):
    axes.axvline(date(2020, 5, 25), color="grey", linestyle=":")
    axes.xaxis.set(major_locator=MonthLocator(), major_formatter=DateFormatter("%-d %b"))
    axes.spines[["top", "right"]].set_visible(False)
figure.suptitle('"police" in tweets from Congress, by week of 2020 (dotted line: 25 May)')
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
