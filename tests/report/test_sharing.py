"""`report --html` and `export`, as someone who means to pass the result on uses them."""

import json
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.records import InputError, Rejected
from polarwatch.storage.rejects import insert_rejects


def run(studio, *arguments):
    command = [*map(str, arguments), "--database", studio.url]
    return CliRunner().invoke(app, command, catch_exceptions=False).stdout


@pytest.mark.slow
def test_no_view_and_no_file_holds_a_quote_when_asked_not_to(studio, tmp_path):
    studio.watch()
    studio.talk("police", range(8, 20))
    studio.talk("police", [0], apart=True, shows=9, text="{} were there at half past nine")
    studio.talk("taxes", [0], shows=2, text="{} made looters rob shopkeepers")
    insert_rejects(studio.db, [Rejected("a topic", "time: 'half past nine' is not ISO 8601")])
    file = tmp_path / "report.html"

    def quotes(text):
        return "half past nine" in text or "looters" in text

    assert "Words" not in run(studio, "report", "--html", file)
    assert quotes(file.read_text())
    run(studio, "report", "scores", "--html", file, "--no-quotes")
    assert not quotes(file.read_text())

    query = "SELECT table_name FROM information_schema.views WHERE table_schema = 'polarwatch'"
    views = [view for (view,) in studio.db.execute(query)]
    quoting = {
        view
        for view in views
        if quotes(str(studio.db.execute(f"SELECT * FROM polarwatch.{view}").fetchall()))
    }
    assert {"alert_quotes", "regard_quotes", "regard_pairs", "rejects"} <= quoting
    for view in quoting:
        export = ["export", "--table", view, "--format", "json"]
        assert quotes(run(studio, *export)), view
        assert not quotes(run(studio, *export, "--no-quotes")), view
    rates = run(studio, "export", "--table", "regard_rates", "--format", "json", "--no-quotes")
    assert json.loads(rates)[0]["spans"] > 0  # a count, though named like the list


def test_provenance_goes_beside_the_scores_and_leaves_them_as_they_are(studio, tmp_path):
    studio.watch(synthetic=True)
    studio.talk("police", [1])
    export, file = ["export", "--period", "year", "--format", "csv"], tmp_path / "scores.json"
    assert run(studio, *export, "--provenance", file, "--no-quotes") == run(studio, *export)
    written = json.loads(file.read_text())
    assert written.items() >= {
        **{"table": "scores", "period": "year", "quotes": False, "synthetic": True},
        **{"encoder": "made-up encoder", "regard_model": "made-up regard"},
        "software": version("polarwatch"),
    }.items()  # fmt: skip
    assert written["study_definition"]["topics"] == {"police": ["police"], "taxes": ["taxes"]}
    for command in (["export", "--provenance"], ["report", "--html"]):
        with pytest.raises(InputError, match="Cannot write"):
            run(studio, *command, tmp_path / "no such folder/file")
