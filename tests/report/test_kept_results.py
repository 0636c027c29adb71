"""What the page shows of stored results, after the records, the study or a model have changed."""

from urllib.parse import parse_qsl, urlsplit

from bs4 import BeautifulSoup
from keeper import Keeper, post
from studio import live_site

from polarwatch.jobs.frames import FRAMES
from polarwatch.report.page import render_page
from polarwatch.storage.settings import ENCODER, save_setting
from polarwatch.study import Study

POLICE = "police in social, left and right"
MEMBERS = {side: [f"{side}_member{number}" for number in range(4)] for side in ("left", "right")}


def page(db, **choice):
    with live_site(db) as site:
        return BeautifulSoup(render_page(site, choice), "lxml")


def study_of(members):
    return Study.model_validate({
        "topics": {"police": ["police"]},
        "sides": {"social": {side: {"accounts": its} for side, its in members.items()}},
        "public": {"sources": ["twitter"]},
    })  # fmt: skip


def described(studio):
    """The right calls the police heroes, and all but one of the left do not."""
    keeper = Keeper(studio.db, studio.url, study_of(MEMBERS))
    said = [
        (name, "heroes" if side == "right" or (name, number) == ("left_member0", 0) else "people")
        for side, names in MEMBERS.items()
        for name in names
        for number in range(5)
    ]
    keeper.put(
        [post(at, name, f"the police are {x} {at}", to=None) for at, (name, x) in enumerate(said)],
        regard=False,
    )
    FRAMES.run(keeper.db, on_demand=True)
    return keeper


def drivers(keeper):
    return [one.text for one in page(keeper.db, subject=POLICE).select("#drivers td a")]


def test_a_forgotten_account_is_no_longer_named_as_a_driver(studio):
    keeper = described(studio)
    [largest, *_] = before = drivers(keeper)
    keeper.run("forget", "--source", "elsewhere", "--account", largest)
    FRAMES.run(keeper.db, on_demand=True)
    assert drivers(keeper) == before
    keeper.run("forget", "--source", "twitter", "--account", f"@{largest.upper()}")
    assert largest not in str(keeper.query("TABLE descriptions"))
    FRAMES.run(keeper.db, on_demand=True)
    assert drivers(keeper)
    assert largest not in drivers(keeper)


def test_drivers_return_after_a_change_of_study_that_moves_no_mention(studio):
    keeper = described(studio)
    before = drivers(keeper)
    keeper.study = study_of(MEMBERS | {"left": [*MEMBERS["left"], "silent"]})
    keeper.put([], regard=False)
    FRAMES.run(keeper.db, on_demand=True)
    assert drivers(keeper) == before != []


def test_a_spike_is_not_drawn_on_the_windows_of_a_later_model(studio):
    studio.watch()
    studio.talk("police", range(9, 36), noise=0.1)
    studio.talk("police", range(1, 6), apart=True, noise=0.1)
    studio.run_jobs()
    [(alert,)] = studio.db.execute("SELECT id FROM polarwatch.alerts WHERE kind = 'divergence'")
    assert page(studio.db, view="alert", id=str(alert)).select("#chart-spike")
    save_setting(studio.db, ENCODER, "later encoder")
    soup = page(studio.db, view="alert", id=str(alert))
    assert not soup.select("#chart-spike")
    assert "earlier model, made-up encoder" in soup.select_one("#earlier-model").text


def test_a_keyword_among_the_targets_of_all_keywords_leads_to_its_own_mentions(studio):
    studio.watch()
    studio.talk("police", [400], shows=20, text="{} and taxes and looters")
    studio.talk("taxes", [400], shows=21, text="{} rose")
    studio.run_jobs()
    subject, period = "police in broadcast, cnn and foxnews", f"{studio.day(400):%Y}, all keywords"
    soup = page(studio.db, view="regard", subject=subject, period=period)
    address = soup.select_one("#targets").find("a", string="taxes")["href"]
    found = page(studio.db, **dict(parse_qsl(urlsplit(address).query)))
    assert {one.text for one in found.select(".quote > blockquote")} == {"taxes rose"}
    assert [one.text for one in found.select("h3 small")] == ["21 mentions"] * 2
