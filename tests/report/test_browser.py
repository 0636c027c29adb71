"""The live page and the saved file in headless Chromium, on one study with much planted in it."""

import csv
import re
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, time
from types import SimpleNamespace
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest
import talk
from harness import new_database, record
from keeper import Keeper
from matplotlib.image import imread
from playwright.sync_api import expect
from studio import LONG_NAMES, Studio

from polarwatch.cli.changing import watch_keyword
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs import vocabulary
from polarwatch.jobs.corpus import StoredCorpus
from polarwatch.jobs.frames import FRAMES
from polarwatch.periods import ALWAYS
from polarwatch.report.drawing import figure_bytes
from polarwatch.report.explanation import explain_subject
from polarwatch.report.page import REFRESH_S, render_report
from polarwatch.report.server import serve_page
from polarwatch.storage.alerts import insert_alert
from polarwatch.storage.batches import store_records
from polarwatch.storage.database import connect, migrate, now
from polarwatch.storage.health import save_heartbeat
from polarwatch.storage.lag import save_sample
from polarwatch.storage.studies import stored_study
from polarwatch.subjects import Subject

pytestmark = pytest.mark.slow

FOX = '<i>fox</i> & "$co$"'
POLICE, TAXES = (Subject(keyword, "broadcast", "cnn", FOX) for keyword in ("police", "taxes"))
SCRIPT = "<script>window.ran = true</script><img src=x onerror='window.ran = true'>"
CALM = "{} patrol downtown, day {}"
SPIKING = "{} brutality by looters hurt shopkeepers, day {}", "brave {} kept our town, we say {}"
UNRULY = f"{{}} {SCRIPT} \u2069\u202eturned round Z" + "\u0301\u0316" * 60
LINK = "https://example.org/?a=1&b='2'"
RECORD = "Good evening. " * 3


def plant(studio):
    """A 7-day spike on "police" in both measures, and "border" divided but not watched."""
    studio.watch(sides=["cnn", FOX])
    studio.talk("police", range(9, 36), text=CALM, noise=0.1, stances=(0.1, 0.2), url=LINK)
    studio.talk("police", range(1, 6), apart=True, text=SPIKING, noise=0.1, stances=(-0.58, 0.5))
    studio.talk("taxes", [1], shows=1, text=UNRULY, url="javascript:window.ran=true")
    for age, name in zip((2, 3), LONG_NAMES, strict=True):
        studio.talk("taxes", [age], shows=age, text=f"{{}} let <u>mob</u> rob {name}")
    studio.talk("taxes", [4], shows=1, text="{} let vandals rob shopkeepers")
    studio.talk("taxes", [100], text="{} drew looters")
    studio.db.execute("UPDATE archive SET text = %s || text WHERE text ~ 'patrol'", [RECORD])
    others = [
        record(
            one.text.replace("police", "pillow"), id=one.id, source=side, show=one.account, time=day
        )
        for one in talk.talk(divided=["border"])
        for side in [studio.sides[one.source == "red"]]
        for day in [datetime.combine(studio.day(2), time(), UTC)]
    ]
    store_records(studio.db, studio.study, list(map(Matcher(studio.study).match, others)))
    studio.run_jobs()
    FRAMES.run(studio.db, on_demand=True)
    keeper = vocabulary.VocabularyKeeper("made-up encoder", lambda x: list(map(talk.embed, x)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vocabulary, "MIN_WORDS", 500)
        while keeper.job.has_work(studio.db):
            keeper.refresh_one(studio.db)


@pytest.fixture(scope="module")
def world(postgresql, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    with new_database(postgresql) as url, connect(url) as db:
        migrate(db)
        plant(studio := Studio(db, url))
        save_heartbeat(db, "worker", "torch")
        save_sample(db, now(db), {"live": (0, 0)})
        db.execute("UPDATE heartbeats SET time = time + interval '1 day'")
        db.execute("UPDATE lag_samples SET time = time + interval '1 day'")
        for name, quotes in ("file", True), ("shared", False):
            (folder / f"{name}.html").write_text(render_report(db, quotes=quotes), encoding="utf-8")
        with serve_page(url, watch_keyword) as at:
            files = {file.stem: file.as_uri() for file in folder.iterdir()}
            yield SimpleNamespace(studio=studio, live=at.owner, reader=at.reader, **files)


@pytest.fixture(params=["live", "file"])
def either(request, world):
    return getattr(world, request.param)


def visit(tab, address, **choice):
    tab.goto(address + ("&" if "?" in address else "?") + urlencode(choice))


def follow(locator):
    with locator.page.expect_navigation():
        locator.click()


def choose(tab, menu, text):
    tab.click(f"#{menu} summary")
    follow(tab.locator(f"#{menu} a", has_text=text).first)


def quotes(tab):
    """Each side's."""
    columns = tab.locator("#passages .columns > div").all()
    return [column.locator(".quote > blockquote").all_inner_texts() for column in columns]


def saved(tab, chart, kind):
    with tab.expect_download() as download:
        tab.locator(f"#chart-{chart} .save").get_by_text(kind).click()
    assert download.value.suggested_filename == f"police-broadcast-{chart}.{kind.lower()}"
    return download.value.path()


def test_first_screen_has_the_study_its_health_one_card_an_event_and_divided_words(tab, either):
    tab.goto(either)
    expect(tab.locator("#watching")).to_have_text("Watching “police” and “taxes”")
    expect(tab.locator("#answer")).to_contain_text(
        re.compile("The monitor (is|was) well: 1 worker")
    )
    expect(tab.locator(".event h4")).to_have_text([re.compile("Divergence spike.*2 alerts", re.S)])
    expect(tab.locator("#watched p").first).to_contain_text(f"“police” divides cnn and {FOX} more")
    expect(tab.locator("#found p").first).to_contain_text("“border” divides")
    for card in ".event", "#watched .word", "#found .word":
        expect(tab.locator(card).first).to_be_in_viewport(ratio=1)
        expect(tab.locator(f"{card} svg").first).to_be_visible()
    expect(tab.locator("#found button")).to_have_count(int(either.startswith("http")))


def test_keywords_page_has_every_part_and_back_returns_to_the_earlier_view(tab, either):
    tab.goto(either)
    follow(tab.locator("#watched h4 a").first)
    parts = ["summary", "attention", "divergence", "frames", "drivers", "words", "regard", "leads"]
    assert tab.locator("section").evaluate_all("all => all.map(one => one.id)") == parts
    expect(tab.locator("#summary")).to_contain_text("speaks more of “brave police")
    expect(tab.locator("#divergence .chart:visible")).to_contain_text("ordinary words")
    expect(tab.locator("#drivers tbody tr").first).to_be_visible()
    expect(tab.locator("#words .chips").first).to_contain_text("brutality")

    tab.click("#bar >> text=Frames")
    choose(tab, "keywords", "taxes")
    expect(tab.locator("h2")).to_contain_text("taxes")
    tab.go_back()
    expect(tab.locator("h2")).to_contain_text("police")
    expect(tab.locator("#frames h3")).to_be_in_viewport()
    tab.reload()
    expect(tab.locator("#frames h3")).to_be_in_viewport()
    assert "token" not in tab.url


def test_a_menu_opens_without_a_jump_and_another_period_keeps_the_section(tab, either, world):
    visit(tab, either, subject=POLICE)
    tab.evaluate("document.querySelector('#divergence').scrollIntoView()")
    place, box = tab.evaluate("scrollY"), tab.locator("#grains summary").bounding_box()
    tab.mouse.click(box["x"] + 9, box["y"] + 9)
    tab.keyboard.press("Tab")
    assert tab.evaluate("scrollY") == place > 400
    follow(tab.locator("#grains a", has_text="by month"))
    expect(chart := tab.locator("#divergence .chart:visible")).to_be_in_viewport()
    months = dict.fromkeys(f"{world.studio.day(age):%b %Y}" for age in range(35, 0, -1))
    dates = chart.locator("text", has_text=re.compile(r"^(\d+ )?[A-Z][a-z]{2}( \d+)?$"))
    expect(dates).to_have_text(list(months))


def test_an_unknown_keyword_gets_a_notice(tab, either):
    visit(tab, either, subject=replace(POLICE, keyword="snow"))
    expect(tab.locator("#notice")).to_have_text(re.compile("not watch “snow”|not hold that page"))
    expect(tab.locator(".chart")).to_have_count(0)
    tab.errors.clear()  # the status, 404


def test_a_spikes_link_shows_its_own_windows_and_a_regard_gap_is_said_to_widen(tab, either, world):
    query = "SELECT * FROM polarwatch.alerts WHERE kind = 'divergence'"
    [alert] = world.studio.db.execute(query).fetchall()
    tab.goto(either)
    follow(tab.locator(".event h4 a"))
    expect(tab.locator("#chart-spike")).to_contain_text("by 7-day window")
    peak = tab.locator("#chart-spike .spots a", has_text=f"to {alert.window_last_day}:")
    peak.hover()
    expect(tab.locator("output")).to_contain_text(f"divergence {alert.value:.4f}, against")
    expect(tab.locator("#evidence blockquote").first).to_contain_text("brutality")
    follow(tab.get_by_text("Regard spike in broadcast"))
    said = tab.locator(".answer").inner_text()
    assert re.search(r"was -1\.0\d+ .* against -0\.\d+ before: it widened by 0\.9", said)


def test_a_point_frame_word_driver_target_and_pair_each_lead_to_their_passages(tab, world):
    def click(selector, text):
        follow(tab.locator(selector, has_text=text).first)
        found = quotes(tab)
        tab.go_back()
        return found

    def spiking(side, *ages):
        return [SPIKING[side].format("police", age) for age in ages for _ in range(3)][:10]

    visit(tab, world.live, subject=POLICE, grain="day")
    point = click("#divergence .spots a", f"{world.studio.day(2)}:")
    assert point == [spiking(0, 2), spiking(1, 2)]
    assert click("#frames .spots a", "brave police") == [[], spiking(1, 1, 2, 3, 4)]
    assert click("#words .chips a", "brutality") == [spiking(0, 1, 2, 3, 4), []]
    follow(tab.locator("#drivers td a").first)
    assert len({*tab.locator("figcaption bdi").all_inner_texts()}) == 1

    visit(tab, world.live, view="regard", subject=TAXES)
    tab.goto(
        tab.locator("#periods a", has_text=f"{world.studio.day(3):%Y-%m}").first.evaluate(
            "a => a.href"
        )
    )
    assert (
        click(".pairs a", "right bank") == [[f"taxes let <u>mob</u> rob {LONG_NAMES[1]}"] * 3] * 2
    )
    assert click(".spots a", "right bank")[0] == [f"taxes let <u>mob</u> rob {LONG_NAMES[1]}"] * 3

    tab.goto(world.live)
    follow(tab.locator("#found h4 a").first)
    assert set(tab.locator(".quote > blockquote .found").all_inner_texts()) == {"border"}
    assert list(map(len, quotes(tab))) == [10, 10]


def test_passages_are_paged_searched_linked_and_expanded(tab, world):
    visit(tab, world.live, view="passages", subject=POLICE)
    expect(tab.locator("h3 small")).to_have_text(["96 mentions"] * 2)
    follow(tab.get_by_role("link", name="Older"))
    assert quotes(tab)[0][5:] == [CALM.format("police", age) for age in (9, 9, 9, 10, 10)]
    tab.get_by_label("Words").fill("Day 20")
    follow(tab.get_by_role("button", name="Search"))
    assert quotes(tab) == [[CALM.format("police", 20)] * 3] * 2
    expect(tab.get_by_role("link", name="source").first).to_have_attribute("href", LINK)
    tab.get_by_text("Whole record").first.click()
    expect(tab.locator(".record blockquote:visible")).to_have_text(
        RECORD + CALM.format("police", 20)
    )


def test_a_chart_saves_as_svg_png_and_csv_with_all_that_is_needed_to_read_it(tab, either, world):
    visit(tab, either, subject=POLICE, grain="week")
    assert {tuple(x.split()) for x in tab.locator(".save:visible").all_inner_texts()} == {
        ("Save", "SVG", "PNG", "CSV")
    }
    query = "SELECT * FROM polarwatch.scores WHERE (keyword, grain) = ('police', 'week')"
    scores = world.studio.db.execute(f"{query} ORDER BY first_day").fetchall()
    picture = ElementTree.parse(saved(tab, "divergence-week", "SVG"))
    written = " ".join(text.text for text in picture.iterfind(".//{*}text"))
    days = f"{scores[0].first_day} to {scores[-1].last_day}"
    for part in f"cnn and {FOX} use “police”", days, "95% interval", "Source: broadcast":
        assert part in written
    with saved(tab, "divergence-week", "PNG").open("rb") as file:
        pixels = imread(file, "png")
    assert pixels.shape[1] == 1296
    assert 0.8 < pixels.mean() < 1
    table = csv.DictReader(saved(tab, "divergence-week", "CSV").read_text().splitlines())
    assert [(x["first_day"], float(x["divergence"]), int(x[f"n_{FOX}"])) for x in table] == [
        (str(x.first_day), pytest.approx(x.divergence, rel=1e-5), x.n_b) for x in scores
    ]


def test_explain_draws_the_same_figure_as_the_page(tab, world, monkeypatch):
    monkeypatch.setattr(StoredCorpus, "vocabulary", lambda *_: [])
    found = explain_subject(StoredCorpus(world.studio.db, world.studio.study), POLICE, ALWAYS)
    visit(tab, world.live, subject=POLICE)
    assert saved(tab, "frames", "SVG").read_bytes() == figure_bytes(found.plot(), "svg")


def test_the_graph_has_recurring_pairs_in_order_with_whole_labels(tab, either, world):
    def pairs(subject):
        year = f"{world.studio.day(3).year}"
        visit(tab, either, view="regard", subject=subject, period=year)
        return tab.locator("#pairs .columns > div").last.locator("li").all_inner_texts()

    names = [name.removeprefix("the ") for name in LONG_NAMES]
    expected = [f"<u>mob</u> harms {names[1]} 3 records", f"<u>mob</u> harms {names[0]} 2 records"]
    assert pairs(TAXES) == expected[: 1 + (world.studio.day(2).year == world.studio.day(3).year)]
    assert names[1] in " ".join(tab.locator("#chart-pairs-1 text").all_text_contents())
    assert pairs(POLICE) == []  # that side says "we" and "our", and nobody else is named


def test_the_keyword_has_a_row_among_the_targets(tab, either, world):
    visit(tab, either, view="regard", subject=POLICE, period=world.studio.day(15).year)
    expect(tab.locator("#targets td:first-child")).to_have_text(["police"])
    if either == world.live:
        follow(tab.locator("#targets td a"))
        assert list(map(len, quotes(tab))) == [10, 10]


def test_a_file_has_every_grain_and_says_what_it_lacks(tab, world):
    def drawn(address, grain):
        visit(tab, address, subject=TAXES, grain=grain)
        return tab.locator("#divergence .chart:visible .spots title").all_text_contents()

    for grain in "day", "week", "month", "year", "rolling30":
        assert drawn(world.file, grain) == drawn(world.live, grain) != []
    visit(tab, world.file, subject=TAXES)
    follow(tab.locator("#regard .button:visible"))
    expect(tab.locator("#lacking")).to_contain_text(f"{world.studio.day(100):%Y-%m}")
    expect(tab.locator("#lacks")).to_contain_text("only the latest passages")
    for address in world.file, world.shared:
        tab.goto(address)
        assert tab.evaluate("""() => {
            const views = [...document.querySelectorAll("template")];
            const held = new Set(["?", ...views.map((view) => view.dataset.address)]);
            return [document, ...views.map((view) => view.content)]
                .flatMap((root) => [...root.querySelectorAll("a[href^='?']")])
                .map((a) => a.getAttribute("href").replace(/&grain=\\w+|#.*/, ""))
                .filter((address) => !held.has(address));
        }""") == []  # fmt: skip


def test_a_file_without_quotes_says_that_it_withholds_pairs(tab, world):
    visit(tab, world.shared, view="regard", subject=TAXES, period=world.studio.day(2).year)
    expect(tab.locator(".withheld").first).to_contain_text("withholds 1 pair")
    expect(tab.locator("#pairs")).not_to_contain_text(re.compile("left bank|No pair"))


def test_a_copied_quote_is_its_words_alone(tab, either):
    visit(tab, either, view="passages", subject=POLICE)
    quote = tab.locator("blockquote", has_text="brave").first
    expect(quote.locator("[data-roles]").first).to_have_attribute("data-roles", "helpful, aided")
    quote.select_text()
    assert tab.evaluate("`${getSelection()}`").strip() == SPIKING[1].format("police", 1)


def test_a_post_with_markup_a_turn_of_direction_and_piled_accents_stays_in_its_box(tab, either):
    visit(tab, either, view="passages", subject=TAXES)
    quote = tab.locator(".quote").first
    assert quote.locator("blockquote").text_content() == UNRULY.format("taxes")
    expect(quote.locator("a")).to_have_count(0)
    box = tab.locator("#passages").bounding_box()
    inner, margin = quote.locator("blockquote").bounding_box(), 60
    strips = [
        box | {"y": top, "height": margin}
        for top in (inner["y"] - margin - 1, inner["y"] + inner["height"] + 1)
    ]
    before = [tab.screenshot(clip=strip) for strip in strips]
    quote.locator("blockquote").evaluate(
        "box => { box.lastChild.data = box.lastChild.data.replace(/[\\u0300-\\u2fff]/g, '') }"
    )
    assert [tab.screenshot(clip=strip) for strip in strips] == before


def test_every_view_fits_a_phone_and_is_legible_in_the_dark(tab, either, world):
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.emulate_media(color_scheme="dark")
    for choice in [
        {},
        {"view": "alert", "id": 1},
        {"view": "passages", "subject": TAXES},
        {"view": "regard", "subject": POLICE, "period": world.studio.day(15).year},
        {"subject": POLICE},
    ]:
        visit(tab, either, **choice)
        assert tab.evaluate("document.documentElement.scrollWidth") == 390, choice
    colours = "(all, name) => all.map(one => getComputedStyle(one)[name])"

    def brightness(selector, name):
        found = tab.locator(selector).evaluate_all(colours, name)
        return [sum(map(int, re.findall(r"\d+", colour))) / 3 for colour in found]

    assert max(brightness("body, .chart", "backgroundColor")) < 50
    assert min(brightness(".chart text", "fill") + brightness("p, td, h2", "color")) > 140


def test_the_keyboard_reaches_a_keyword_a_point_and_its_passages(tab, world):
    def tab_to(selector):
        for _ in range(40):
            tab.keyboard.press("Tab")
            if tab.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    def enter():
        with tab.expect_navigation():
            tab.keyboard.press("Enter")

    tab.goto(world.live)
    tab_to("#keywords summary")
    tab.keyboard.press("Enter")
    tab_to("#keywords a")
    enter()
    tab_to("#grains summary")
    tab.keyboard.press("Enter")
    tab_to("#grains a")
    enter()
    tab_to("#divergence .spots a")
    tab.keyboard.press("ArrowLeft")
    expect(tab.locator("#divergence output")).to_contain_text(f"{world.studio.day(2)}: divergence")
    enter()
    assert quotes(tab)[0] == [SPIKING[0].format("police", 2)] * 3


def test_only_the_owner_has_the_button_and_it_watches_the_word(tab, world):
    tab.goto(world.reader)
    expect(tab.locator("#found h4 a").first).to_have_text("border")
    expect(tab.locator("form")).to_have_count(0)
    tab.goto(world.live)
    follow(tab.get_by_role("button", name="Watch border"))
    try:
        expect(tab.locator(".filling")).to_contain_text(
            "“border” in broadcast is still being filled"
        )
        assert "border" in stored_study(world.studio.db).watched
    finally:
        (keeper := Keeper(world.studio.db, world.studio.url, world.studio.study)).put(
            [], fill=False
        )
        keeper.db.execute("DELETE FROM stale_work")


def test_live_page_fills_itself_keeps_the_readers_place_and_says_when_it_is_stale(studio, tab):
    def refresh_until(text):
        tab.clock.fast_forward(REFRESH_S * 1000)
        expect(tab.get_by_text(text)).to_be_visible()

    studio.watch()
    tab.clock.install()
    with ExitStack() as server:
        tab.goto(server.enter_context(serve_page(studio.url, watch_keyword)).owner)
        expect(tab.locator("#watched")).to_contain_text("No record has mentioned a keyword yet")
        Keeper(studio.db, studio.url, studio.study).put([record(source="elsewhere")])
        save_sample(studio.db, now(studio.db), {"backfill": (1, 0)})
        refresh_until("no record is on a side of the study")

        studio.talk("police", [1, 2])
        studio.talk("taxes", [1], shows=1)
        studio.run_jobs()
        refresh_until("1 more with too little data")
        tab.click("#thin summary")
        tab.evaluate("document.querySelector('#widest').scrollIntoView()")
        place = tab.locator("#widest").bounding_box()["y"]
        fault = {"kind": "job", "subject": "words", "state": "open", "summary": "It is stuck."}
        insert_alert(studio.db, {**fault, "software": "0"})
        save_heartbeat(studio.db, "worker", "torch")
        studio.db.execute("UPDATE heartbeats SET time = time + interval '1 day'")
        refresh_until("It is stuck.")
        assert tab.locator("#widest").bounding_box()["y"] == pytest.approx(place, abs=1)
        expect(tab.locator("#thin table")).to_be_visible()
        expect(tab.locator("#answer")).to_contain_text("1 worker")
        tab.locator("#widest h3").select_text()

    refresh_until("polarwatch is not answering")
    assert not re.search("Live|1 worker", tab.inner_text("body"))
    assert tab.evaluate("`${getSelection()}`").strip() == "Every keyword"
    tab.errors.clear()  # the refused connection
    with serve_page(studio.url, watch_keyword):
        tab.reload()  # the same address, and the same cookie
        expect(tab.get_by_text("Live, updated")).to_be_visible()
