import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from statsmodels.tsa.stattools import grangercausalitytests
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.records import InputError

MONTHS = [f"{year}-{month:02}" for year in range(2010, 2021) for month in range(1, 13)]
_DRAWN = np.random.default_rng(0).normal(size=(2, 135))
LEADER, FOLLOWER = _DRAWN[0, 3:], _DRAWN[:, :132].sum(axis=0)


@pytest.fixture
def granger(tmp_path):
    def granger(*options, periods=MONTHS, names=("tv.csv", "posts.csv")):
        for name, values in zip(names, (LEADER, FOLLOWER), strict=True):
            rows = "".join(f"{p},{value}\n" for p, value in zip(periods, values, strict=False))
            (tmp_path / name).write_text(f"period,value\n{rows}")
        paths = [str(tmp_path / name) for name in names]
        return CliRunner().invoke(app, ["granger", *paths, *options], catch_exceptions=False)

    return granger


def test_json_lists_every_lag_of_both_directions_under_the_file_stems(granger):
    rows = json.loads(granger("--format", "json").stdout)
    f, p_value, *_ = grangercausalitytests(np.c_[FOLLOWER, LEADER], [3])[3][0]["ssr_ftest"]
    assert len(rows) == 24
    assert rows[2].pop("p_adjusted") > 23.9 * p_value
    assert rows[2] == {
        "cause": "tv",
        "effect": "posts",
        "lag": 3,
        "f": pytest.approx(f),
        "p_value": pytest.approx(p_value, abs=0, rel=1e-6),
        "significant": True,
    }
    assert {row["cause"] for row in rows if row["significant"]} == {"tv"}


def test_table_ends_with_the_span_and_the_verdict(granger):
    output = granger().stdout
    assert "Tested 132 months, 2010-01 to 2020-12." in output
    assert output.splitlines()[-1].startswith("Verdict: tv forecasts posts at a lag of 3 months")


def test_short_series_says_how_much_is_lacking(granger):
    with pytest.raises(InputError, match="Not tested: needs 14 more months"):
        granger(periods=MONTHS[:34])


def test_periods_beyond_a_missing_one_are_reported_as_left_out(granger):
    assert "Left out 5" in granger(periods=MONTHS[:100] + MONTHS[101:106]).stdout


@pytest.mark.parametrize(("days_ahead", "tested"), [(0, 131), (50, 132)])
def test_today_is_left_out_unless_the_series_is_simulated(granger, days_ahead, tested):
    last = datetime.now(UTC).date() + timedelta(days_ahead)
    days = [last - timedelta(back) for back in reversed(range(132))]
    assert f"Tested {tested} days" in granger(periods=days).stdout


def test_files_with_one_stem_are_named_by_their_paths(granger):
    assert "sp.csv forecasts " in granger(names=("sp.csv", "sp.txt")).stdout


def test_file_name_cannot_steer_the_terminal(granger):
    assert r"\x1b[2Jtv forecasts posts" in granger(names=("\x1b[2Jtv.csv", "posts.csv")).stdout


def test_unknown_encoding_is_named(granger):
    with pytest.raises(InputError, match="'latin-99' is unknown"):
        granger("--encoding", "latin-99")


def test_each_file_can_have_its_own_columns():
    cases = Path(__file__).parents[1] / "cases"
    command = ["granger", str(cases / "series-other-columns.csv"), str(cases / "series-second.csv")]
    command += ["--period-column", "date", "--value-column", "ratio"]
    with pytest.raises(InputError, match=r"no column 'ratio' .* or twice for one each"):
        CliRunner().invoke(app, command, catch_exceptions=False)
    done = CliRunner().invoke(app, [*command, "--value-column", "Value"], catch_exceptions=False)
    assert "Tested 60 days, 2020-01-01 to 2020-02-29." in done.stdout
