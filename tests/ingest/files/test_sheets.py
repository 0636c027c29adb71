"""XLSX, Parquet and zstd, and files of each that are made to exhaust memory."""

import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from polarwatch.ingest.files import FileFormat, ReadOptions, read_files
from polarwatch.ingest.files.text import zstd
from polarwatch.ingest.series import SeriesOptions, read_series
from polarwatch.records import InputError

pytestmark = pytest.mark.slow

CASES = Path(__file__).parents[2] / "cases"
TIME = datetime(2020, 3, 25, 17, 5, tzinfo=UTC)
HEADER = ["time", "source", "text"]


def read(path, **options):
    return list(read_files([path], ReadOptions(**options)))


def rows(*values, first=1):
    def cell(column, row, value):
        inside = (
            f't="inlineStr"><is><t>{value}</t></is>'
            if isinstance(value, str)
            else f"><v>{value}</v>"
        )
        return f'<c r="{column}{row}" {inside}</c>'

    return "".join(
        f'<row r="{n}">{"".join(cell(c, n, v) for c, v in zip("BCDE", row, strict=False))}</row>'
        for n, row in enumerate(values, first)
    )


def workbook(path, shared="", **sheets):
    schemas = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    listed = "".join(
        f'<sheet name="{name}" r:id="{name}" state="{"hidden" if name == "old" else "visible"}"/>'
        for name in sheets
    )

    def links(kind, targets):
        each = (
            f'<Relationship Id="{k}" Type="{schemas}/{kind}" Target="{v}"/>' for k, v in targets
        )
        return f"<Relationships>{''.join(each)}</Relationships>"

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("_rels/.rels", links("officeDocument", [("a", "xl/workbook.xml")]))
        file.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{schemas}"><sheets>{listed}</sheets></workbook>'
        )
        targets = [(name, f"worksheets/{name}.xml") for name in sheets]
        file.writestr("xl/_rels/workbook.xml.rels", links("worksheet", targets))
        file.writestr("xl/sharedStrings.xml", f"<sst><si><t>{shared}</t></si></sst>")
        for name, data in sheets.items():
            file.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>"
            )
    return path


@pytest.mark.parametrize("name", ["workbook.xlsx", "table.parquet"])
def test_file_gives_the_record_that_its_csv_does(tmp_path, name):
    (tmp_path / "a.csv").write_text("time,source,text\n2020-03-25T17:05Z,cnn,The police came.")
    [record] = read(CASES / name)
    assert [record] == read(tmp_path / "a.csv")
    assert record.time == TIME


def test_every_visible_sheet_with_the_columns_is_read(tmp_path, caplog):
    path = workbook(
        tmp_path / "a.xlsx",
        notes=rows(["Made by us"]),
        empty="",
        cnn=rows(
            ["Our posts"], [], HEADER, ["2020-03-25", "cnn", "a"], ["soon", "cnn", "b"], first=3
        ),
        old=rows(HEADER, ["2020-03-25", "cnn", "hidden"]),
        fox=rows(["id", *HEADER], [1.44e18, 1585155900, "foxnews", 2020]),
    )
    first, rejected, second = read(path)
    assert (first.text, second.text, second.time) == ("a", "2020", TIME)
    assert second.id.startswith("1.44")  # rounded, so it cannot name the row alone
    assert "-20200325T170500-" in second.id
    assert rejected.origin == f"{path}, sheet cnn, row 7"
    assert "sheet notes" in caplog.text
    with pytest.raises(InputError, match="no column 'When' among time, source, text"):
        read(path, columns={"time": "When"})


def test_parquet_has_nested_columns_lists_and_exact_numbers(tmp_path):
    columns = {
        "id": [1440000000000000008, None],
        "created_at": pa.array(
            [int(TIME.timestamp()) * 10**9 + 1] * 2, pa.timestamp("ns", "Asia/Tokyo")
        ),
        "text": [b"a", None],
        "user": [{"username": "al"}, None],
        "mentions": [["CNN"], []],
        "picture": [b"\xff", None],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    post, empty = read(tmp_path / "a.parquet", source="twitter")
    assert (post.id, post.time, post.text) == ("1440000000000000008", TIME, "a")
    assert (post.account, post.mentions, empty.text, empty.account) == ("al", ("CNN",), "", None)


def test_series_is_read_from_a_workbook(tmp_path):
    path = workbook(tmp_path / "a.xlsx", a=rows(["period", "value"], [2019, 1.125], [2020, 2]))
    series = read_series(path, SeriesOptions())
    assert {period.label: value for period, value in series.items()} == {"2019": 1.125, "2020": 2}


def test_zstd_with_a_long_window_and_several_frames_is_read(tmp_path):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    line = json.dumps({"time": "2020-03-25", "source": "cnn", "text": "a"}).encode() + b"\n"
    (tmp_path / "RC.zst").write_bytes(packer.compress(line) + packer.flush() + zstd.compress(line))
    assert [one.text for one in read(tmp_path / "RC.zst", read_as=FileFormat.JSON)] == ["a", "a"]


@pytest.mark.parametrize("name", ["workbook.xlsx", "table.parquet", "reddit.ndjson.zst"])
def test_file_that_is_cut_off_gets_a_message(tmp_path, name):
    (tmp_path / name).write_bytes((CASES / name).read_bytes()[:100])
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        read(tmp_path / name)


def test_small_workbook_with_a_cell_in_its_far_corner_is_refused(tmp_path):
    far = '<row r="5000"><c r="XFD5000"><v>1</v></c></row>'
    with pytest.raises(InputError, match="needs over 1 GiB of memory"):
        read(workbook(tmp_path / "a.xlsx", a=rows(HEADER) + far))


def test_bombs_are_refused(tmp_path):
    workbook(tmp_path / "a.xlsx", a=" " * 2**23)
    long = '<row><c t="s"><v>0</v></c></row>'
    workbook(tmp_path / "b.xlsx", shared="x" * 2**20, a=rows(HEADER) + long * 20)
    texts = pa.DictionaryArray.from_arrays([0] * 10**5, ["x" * 1000])
    pq.write_table(
        pa.table({"time": texts, "source": texts, "text": texts}), tmp_path / "c.parquet"
    )
    (tmp_path / "d.jsonl.zst").write_bytes(zstd.compress(b" " * 2**24) * 100)
    for name in "a.xlsx", "b.xlsx", "c.parquet", "d.jsonl.zst":
        with pytest.raises(InputError, match="over 250 times its size"):
            read(tmp_path / name)
