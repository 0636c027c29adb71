import csv
import gzip
import io
import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarwatch.ingest.files import FileFormat, ReadOptions, read_files
from polarwatch.ingest.files.text import MAX_LINE_LENGTH
from polarwatch.records import InputError, Record, Rejected

TIME = datetime(2020, 3, 25, 21, 5, tzinfo=UTC)
WOLF = "CNNW_20200325_210500_Wolf.cc5"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def read(name, content, **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_files([folder / name], ReadOptions(**options)))

    return read


def outline(items):
    """The text of each record, and the line of each rejection."""
    return [i.text if isinstance(i, Record) else int(i.origin.split()[-1]) for i in items]


def line(text, **more):
    fields = {"id": text, "time": "2020-03-25", "medium": "web", "source": "cnn", "text": text}
    return json.dumps(fields | more, ensure_ascii=False) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        line("a") + line("é"),
        f"\ufeff\n\n{line('a')}\ufeff{line('é')}".replace("\n", "\r\n"),
        f"[{line('a')},{line('é')}]",
        json.dumps([json.loads(line("a")), json.loads(line("é"))], indent=2),
        "".join(json.dumps(json.loads(line(text)), indent=2) for text in "aé"),
    ],
)
def test_json_is_read_in_any_layout_plain_or_packed(read, content):
    assert outline(read("a.json", content)) == ["a", "é"]
    assert outline(read("a.jsonl.gz", gzip.compress(content.encode()))) == ["a", "é"]


def test_array_longer_than_any_buffer_is_read_whole(read):
    texts = [f"{n}" for n in range(1500)]
    content = "[\n" + ",\n".join(line(text, url="x" * 400) for text in texts) + "]"
    assert outline(read("a.json", content)) == texts


def test_bad_json_lines_are_reported_and_the_rest_kept(read):
    bad = ["{broken\n", "[" * 100_000 + "\n", line("x", time="soon"), line("x", url="u" * 300_000)]
    too_long = "x" * (MAX_LINE_LENGTH + 9) + "\n"
    content = "".join([line("a"), *bad, too_long, line("b")]).encode() + '{"id": "é'.encode()[:-1]
    assert outline(read("a.jsonl", content)) == ["a", 2, 3, 4, 5, 6, "b", 8]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", (line("a") + line("é")).encode("cp1252"), "line 2.*--encoding"),
        ("a.csv", "time,text\n".encode("utf-16"), "--encoding"),
        ("a.json", f"[\n{line('a')},{{broken", "line 3.*broken"),
        ("a.jsonl.gz", gzip.compress(line("a").encode())[:-9], "cannot be read"),
        ("a.jsonl.gz", gzip.compress((b" " * 999 + b"\n") * 30_000, mtime=0), "250 times"),
        ("a.txt", "", "--read-as"),
        ("a.csv", "when,source,text\n2020-03-25,cnn,a", "when, source, text.*--time-column"),
        ("a.csv", "time,text\n2020-03-25,a", "--source-column or --source"),
        ("a.csv", "time,source,text,text\n", "two columns"),
        ("a.csv", "time,source,text\n03/04/2020,cnn,a", "line 2.*3 April or 4 March.*--day-first"),
        ("a.csv", "time,source,text\n3/4/20,c,a\n13/4/20,c,a\n4/13/20,c,a", "--day-first"),
        ("a.csv", "time,source,text\n20-03-04,cnn,a", "begin or end with its year"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nA", "--source and --start"),
        (f"{WOLF}.srt", "Some notes", "neither SRT nor WebVTT"),
        (f"{WOLF}.xml", "<html/>", "not TTML"),
        (f"{WOLF}.xml", "<tt>\n<p>AT&T</p></tt>", "line 2: the XML is broken"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_unreadable_or_ambiguous_file_gets_a_message(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_options_fill_gaps_and_overrule_nothing(read):
    content = (line("é") + line("b", source=None)).encode("cp1252")
    records = read("a.txt", content, encoding="cp1252", source="pbs", read_as=FileFormat.JSON)
    assert [(one.text, one.source) for one in records] == [("é", "cnn"), ("b", "pbs")]
    assert read("a.jsonl", line("b", source=None))[0].reason == "no source. Pass --source."


def test_folder_is_read_once_in_order_without_hidden_or_foreign_files(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b/loop").symlink_to(tmp_path)
    for name in ("b/2.JSONL", "1.jsonl", "._1.jsonl", "notes.md", "x_meta.xml"):
        (tmp_path / name).write_text(line(name))
    records = read_files([tmp_path, tmp_path / "1.jsonl"], ReadOptions())
    assert outline(records) == ["1.jsonl", "b/2.JSONL"]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff\r\n\r\nTIME;Source;TEXT\r\n25.03.2020 21:05;CNN;a, b\r\n;;\r\n",
        'Our posts, 2020\nsep=,\n time , source , text \n2020-03-25 21:05 , cnn , "a, b" \n',
        "Text\tStation\tDate\tTime\na, b\tCNNW\t3/25/20\t9:05 PM\nText\tStation\tDate\tTime\n",
        "created_at|channel|content|notes\n1585170300|cnn|a, b\n",
    ],
)
def test_table_saved_another_way_gives_the_same_record(read, content):
    [clean] = read("clean.csv", 'time,source,text\n2020-03-25T21:05:00Z,cnn,"a, b"\n')
    assert (clean.time, clean.medium, clean.source) == (TIME, "broadcast", "cnn")
    assert read("other.csv", content) == [clean]


@pytest.mark.parametrize(
    "spelling",
    [
        "2020/03/25 21:05",
        "25/03/2020 21:05",
        "3-25-2020 9:05 pm",
        "March 25, 2020 5:05 PM EDT",
        "25-Mar-20 21:05",
        "Wed Mar 25 21:05:00 +0000 2020",
        "Wed, 25 Mar 2020 23:05:00 GMT+0200",
        "20200325210500",
        "1585170300000",
    ],
)
def test_common_spellings_of_a_time_are_read(read, spelling):
    assert read("a.csv", f"time;source;text\n{spelling};cnn;a")[0].time == TIME


@pytest.mark.parametrize(
    "spelling",
    ["", "2020", "March 2020", "25 March", "21:05", "43915", "200325", "2020-03-25 9:00 IST"],
)
def test_no_part_of_a_date_is_invented(read, spelling):
    assert outline(read("a.csv", f"time;source;text\n{spelling};cnn;a")) == [2]


def test_order_of_day_and_month_comes_from_an_option_or_from_the_file(read):
    table = "time,source,text,IAShowID\n03/04/2020,cnn,a,{}\n{}"
    assert read("a.csv", table.format("", ""), day_first=False)[0].time.month == 3
    assert read("a.csv", table.format("", "25/04/2020,cnn,b"))[0].time.month == 4
    assert read("a.csv", table.format("CNNW_20200403_000000_Wolf", ""))[0].time.month == 4


def test_columns_and_zone_can_be_named(read):
    [record] = read(
        "a.csv",
        "When,source,Words\n2020-03-25 17:05,Android,@CNN hello",
        columns={"time": "when", "text": "Words", "source": ""},
        source="twitter",
        timezone=ZoneInfo("America/New_York"),
    )
    assert (record.time, record.medium, record.mentions) == (TIME, "social", ("CNN",))


def test_bad_rows_are_reported_and_take_no_other_row_along(read):
    rows = ["a", '"open', "b", "c,d", '"two\nlines"', '"cut']
    content = "time,source,text\n" + "\n".join(f"2020-03-25,cnn,{text}" for text in rows)
    assert outline(read("a.csv", content)) == ["a", 3, "b", 5, "two\nlines", 8]


def test_quotes_in_unquoted_tsv_are_text(read):
    rows = ['"Open', '"No," he said', 'shut"']
    content = "time\tsource\ttext\n" + "".join(f"2020-03-25\tcnn\t{text}\n" for text in rows)
    assert outline(read("a.tsv", content)) == rows


def test_row_numbers_and_rounded_ids_do_not_make_rows_one(read):
    ids = ["1", "1", "1.24E+18", "1.24E+18", "1242920000000000000", "1242920000000000000", "k7"]
    rows = "".join(f"{id_},2020-03-25,cnn,text {n}\n" for n, id_ in enumerate(ids))
    records = read("a.csv", f"id,time,source,text\n{rows}")
    assert (len({record.id for record in records}), records[-1].id) == (7, "k7")


@given(
    st.lists(st.text('ab,;\t"\n é', min_size=1).map(lambda text: f"x{text}x"), max_size=5),
    st.permutations(["time", "source", "text"]),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_what_the_csv_module_writes_is_read_back(read, texts, columns, separator, quoting):
    writer = csv.DictWriter(file := io.StringIO(), columns, delimiter=separator, quoting=quoting)
    writer.writeheader()
    writer.writerows({"time": TIME, "source": "cnn", "text": text} for text in texts)
    assert outline(read("a.csv", file.getvalue())) == texts


SRT = """1
00:00:01,000 --> 00:00:02,000
>> ON CLIMATE

2
00:00:02,000 --> 00:00:03,000

3
00:00:03,000 --> 00:00:04,000
CHANGE
9:00 --> 10:00 IN
2016
"""
VTT = """WEBVTT

STYLE
::cue { color: red }

opening
00:01.000 --> 00:02.000 line:0
&gt;&gt; ON CLIMATE

NOTE not speech

00:03.000 --> 00:04.000
CHANGE 9:00 --> 10:00 IN

2016
"""


@pytest.mark.parametrize(
    "content",
    [
        SRT,
        VTT,
        "\ufeff\n\n" + SRT.replace("\n", "\r\n"),
        SRT.replace("\n", "\r\r\n"),
        SRT.replace("\n\n", "\n"),
        SRT.replace("00:00:", "00:"),
        SRT + "\n4",
    ],
)
def test_captions_saved_another_way_give_the_same_turn(read, content):
    [turn] = read(f"{WOLF}.srt", content)
    assert turn.text == ">> ON CLIMATE CHANGE 9:00 --> 10:00 IN 2016"
    assert (turn.time, turn.source, turn.show) == (TIME + timedelta(seconds=1), "cnn", "Wolf")


@pytest.mark.parametrize("times", ["00:00:xx,000 --> 00:00:03,000", "no times", "00:00:0"])
def test_bad_cue_is_reported_and_the_rest_kept(read, times):
    content = SRT.replace("00:00:02,000 --> 00:00:03,000", f"{times}\nLOST") + f"\n4\n{times}"
    assert outline(read(f"{WOLF}.srt", content)) == [6, 16, read(f"{WOLF}.srt", SRT)[0].text]


def test_clock_that_starts_again_loses_no_cue(read):
    content = "00:59.000 --> 01:00.000\nA\n\n00:58.000 --> 00:59.000\nB\n\n00:01.0 --> 00:02.0\nC"
    assert outline(read("a.vtt", content, source="pbs", start=TIME)) == ["A B", "C"]


def test_ttml_ticks_and_a_cut_off_end_are_read(read):
    content = (
        '<tt xmlns="http://www.w3.org/ns/ttml" xmlns:ttp="http://www.w3.org/ns/ttml#parameter" '
        'ttp:tickRate="1000"><body><div><p begin="2000t" dur="1s">a<br/>b</p><p begin="30'
    )
    rejected, turn = read(f"{WOLF}.ttml", content)
    assert isinstance(rejected, Rejected)
    assert (turn.text, turn.time) == ("a b", TIME + timedelta(seconds=2))


def test_bad_scc_line_is_reported_and_an_overlong_row_kept(read):
    content = f"Scenarist_SCC V1.0\n\nnoise\n\n00:00:01;00\t9425 94ad 9470 {'c1c2 ' * 20}\n"
    assert outline(read(f"{WOLF}.scc", content)) == [3, "AB" * 20]


def test_ttml_keeps_every_division_and_line_in_english(read):
    content = """
    <?xml version="1.0" encoding="ISO-8859-1"?>
    <tt:tt xml:lang="en-US" ttp:frameRate="25"><tt:body>
      <div xml:lang="fr"><p begin="1s" end="2s">un</p></div>
      <div begin="00:01:00"><p begin="00:00:01:05" dur="900ms">second <span>café</span></p></div>
      <div><p begin="0.5m" end="31s">first
         line&nbsp;goes on<metadata>not said</metadata></p>
        <p begin="soon">lost</p></div>
    </tt:body></tt:tt>"""
    rejected, first, second = read(f"{WOLF}.ttml", content)
    assert rejected.reason == "no cue times: 'soon'"
    assert (first.text, first.time) == ("first line goes on", TIME + timedelta(seconds=30))
    assert (second.text, second.time) == ("second café", TIME + timedelta(seconds=61.2))


def timed(*seconds):
    return "".join(
        f"{timedelta(0, s)}.0 --> {timedelta(0, s + 1)}.0\n>> {n}\n\n"
        for n, s in enumerate(seconds)
    )


@pytest.mark.parametrize("seconds", [(1, 1, 3000, 0, 2), (3600, 7000, 7002, 3600, 3602)])
def test_file_whose_clock_resets_is_read_up_to_there_and_names_the_line(tmp_path, seconds):
    path, turns = tmp_path / f"{WOLF}.srt", []
    path.write_text(timed(*seconds))
    with pytest.raises(InputError, match=r"line 10: the clock goes back .* Split the file"):
        turns.extend(read_files([path], ReadOptions()))
    assert [(turn.time - TIME).seconds for turn in turns] == list(seconds[:3])


@pytest.mark.parametrize(
    "seconds",
    [(600, 602, 4, 606, 608), (600, 4202, 604, 606), (4200, 602, 604), (600, 630, 590, 592)],
)
def test_one_mistyped_time_or_a_short_step_back_is_no_reset(read, seconds):
    turns = read(f"{WOLF}.srt", timed(*seconds))
    assert tuple((turn.time - TIME).seconds for turn in turns) == seconds


def test_scc_whose_clock_resets_is_not_shuffled_together(read):
    times = ["00:00:01", "00:30:00", "00:30:05", "00:00:02", "00:00:06"]
    content = "".join(f"{time};00\t9420 9470 c1c2 942f\n\n" for time in times)
    with pytest.raises(InputError, match="cue 4: the clock goes back"):
        read(f"{WOLF}.scc", f"Scenarist_SCC V1.0\n\n{content}")
