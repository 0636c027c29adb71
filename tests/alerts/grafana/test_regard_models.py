from datetime import UTC, datetime
from itertools import product

import pytest
from harness import record
from keeper import NEW_SCORER, OLD_SCORER, Keeper

from polarwatch.study import load_study

pytestmark = pytest.mark.slow


def test_dashboard_shows_an_upgrade_and_joins_no_two_models(site):
    def talk(months, shows):
        keeper.put(
            [
                record(f"police {month} {side} {show}", id=f"{month} {show}", **fields)
                for month, side, show in product(months, ("cnn", "foxnews"), shows)
                for time in [datetime(2019, month, 9, tzinfo=UTC)]
                for fields in [{"source": side, "show": show, "time": time}]
            ]
        )

    def view():
        keeper.run_jobs()
        answers = site.view(days=(now - datetime(2019, 7, 2, tzinfo=UTC)).days)
        assert not any(answer.fault for answer in answers.values())
        return {name: answer for (place, name), answer in answers.items() if place == "Regard"}

    now = datetime.now(UTC)
    keeper = Keeper(site.db, site.url, load_study(keywords=["police"], sides=["cnn", "foxnews"]))
    talk([7, 8], "abcde")
    keeper.run("retain", "--months", (now.year - 2019) * 12 + now.month - 8, "--yes", "--now")
    keeper.begin_upgrade(NEW_SCORER)
    talk([8], "f")
    during = view()
    assert during["Model"].values("model") == [OLD_SCORER, NEW_SCORER]
    assert during["Model"].values("state")[1].endswith("2 of 12 mentions")
    assert during["Coverage"].values("coverage")[:2] == ["scored", "waiting for the new model"]

    keeper.run_upgrade()
    after = view()
    assert after["Model"].values("model") == [NEW_SCORER, OLD_SCORER]
    assert after["Coverage"].values("coverage")[:2] == ["sealed by an earlier model", "scored"]
    july, august = after["Regard gap"].rows[:2]
    assert july["gap"] is august["earlier_model"] is None
    assert july["earlier_model"] == during["Regard gap"].rows[0]["gap"] != august["gap"]
    drawn = [row["metric"] for row in after["Each side's regard"].rows if row["value"] is not None]
    assert drawn == [f"cnn, by {OLD_SCORER}", f"foxnews, by {OLD_SCORER}", "cnn", "foxnews"]
