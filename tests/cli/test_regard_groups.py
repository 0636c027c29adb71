import csv
import io
import json
import math
import random
import re
from types import SimpleNamespace

import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.offline.regard_groups import COLUMNS, regard_by_group
from polarwatch.records import InputError, Span

STANCES = {"hate": -0.5, "love": 0.5, "see": 0.0}


@pytest.fixture(autouse=True)
def scored(monkeypatch):
    """A stand-in model: the word after "hate" is opposed and harmful, after "love" victimized."""
    texts_read = []

    def score(texts, _given):
        texts_read.extend(texts)
        return [
            [
                Span(*x.span(2), x[2], "character", stance, min(stance, 0), -max(stance, 0))
                for x in re.finditer(r"(hate|love|see) (\S+)", text)
                for stance in [STANCES[x[1]]]
            ]
            for text in texts
        ]

    scorer = SimpleNamespace(identity="stand-in", score=score)
    monkeypatch.setattr("polarwatch.offline.models._scorer", lambda *_: scorer)
    return texts_read


def planted(groups="abc", each=30, seed=0):
    """The first group mostly hates cops, and the others mostly love them."""
    draw = random.Random(seed)
    return [
        {"text": f"{n} {draw.choices(list(STANCES), odds)[0]} cops, love kids", "camp": group}
        for group in groups
        for odds in [(8, 1, 1) if group == groups[0] else (1, 8, 1)]
        for n in range(each)
    ]


def run(*arguments):
    return CliRunner().invoke(app, ["regard", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def on_csv(tmp_path):
    def run_on(content, *options, group="camp", name="texts.csv"):
        (tmp_path / name).write_text(content)
        return run(tmp_path / name, "--group-column", group, *options)

    return run_on


def opposed(result):
    rates = json.loads(result.stdout)["rates"]
    return {x["group"]: (x["hits"], x["spans"]) for x in rates if x["label"] == "oppose"}


@pytest.mark.parametrize(("groups", "comparisons"), [("ab", 1), ("abc", 3), ("abcde", 5)])
def test_each_group_is_tested_against_all_others_and_adjusted_over_the_groups(groups, comparisons):
    rows = planted(groups, seed=len(groups))
    found = regard_by_group(rows, "camp")
    for group, own in found.patterns.groupby("group"):
        inside, outside = (
            [x["text"] for x in rows if (x["camp"] == group) == wanted] for wanted in (True, False)
        )
        hits, hits_rest = (sum("hate" in text for text in texts) for texts in (inside, outside))
        counts = [[hits, 2 * len(inside) - hits], [hits_rest, 2 * len(outside) - hits_rest]]
        odds_ratio, p_fisher = stats.fisher_exact(counts)
        row = own.set_index("pattern").loc["oppose"]
        assert (row.hits, row.hits_rest, row.spans_rest) == (hits, hits_rest, 2 * len(outside))
        assert row.p_fisher == pytest.approx(p_fisher)
        if 0 < odds_ratio < math.inf:
            assert row.log_odds_ratio == pytest.approx(math.log(odds_ratio))
        tested = own.dropna(subset="p_value")
        holm = multipletests(tested.p_value, method="holm")[1]
        assert list(tested.p_adjusted) == pytest.approx((holm * comparisons).clip(max=1))
    assert set(found.patterns.group) == set(groups)
    top = found.targets.iloc[0]
    assert (top.group, top.target, top["median"], top.median_rest) == ("a", "cops,", -0.5, 0.5)
    assert (top.difference, top.significant) == (-1, True)
    pair = found.pairs.iloc[0]
    hating = sum("hate" in x["text"] for x in rows if x["camp"] == "a")
    assert (pair.group, pair.actor, pair.recipient, pair.records) == ("a", "cops,", "kids", hating)
    assert all(x.text[x.start :].startswith(x.target) for x in found.spans.itertuples())
    assert (
        found.spans.query("target == 'cops,'").groupby("group").oppose_advocate.median().a == -0.5
    )


SAVERS = {
    "plain.csv": lambda frame, path: frame.to_csv(path),
    "european.csv.gz": lambda frame, path: frame.to_csv(path, sep=";", encoding="utf-8-sig"),
    "tabs.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "lines.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "columns.json": lambda frame, path: frame.to_json(path),
    "table.parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_table_gives_the_same_figures_however_it_is_saved(tmp_path, name):
    frame = pd.DataFrame(
        {
            "Body": [
                'I hate them\nMay 5 and "all", really',
                "we love them",
                "I hate you",
                "hate it",
                None,
            ],
            "class": pd.array([0, 0, 1, None, 1], "Int64"),
        }
    )
    SAVERS[name](frame, tmp_path / name)
    result = run(tmp_path / name, "--group-column", "class", "--text-column", "body", "--json")
    assert opposed(result) == {"0": (1, 2), "1": (1, 1)}
    assert "1 left out: no group." in result.stderr
    from_python = regard_by_group(frame, "class", text="Body").rates.to_dict("records")
    assert json.loads(result.stdout)["rates"] == from_python


def test_nested_keys_name_the_group_and_the_account_of_tweets(on_csv):
    tweets = [
        {"id_str": "1135652389281046528", "created_at": "Mon Jun 03 21:00:00 +0000 2019"}
        | {"text": f"{n} hate them", "user": {"screen_name": "jane", "party": party}}
        for n, party in enumerate(["D", "D", "R", None])
    ]
    lines = "\n".join(map(json.dumps, tweets))
    result = on_csv(lines, "--json", group="user.party", name="tweets.jsonl")
    assert opposed(result) == {"D": (2, 2), "R": (1, 1)}
    assert "Accounts: 1. Texts without one: 0." in result.stderr
    assert "jane" not in result.output


def test_groups_that_differ_in_case_are_one_under_their_commonest_spelling(on_csv):
    result = on_csv("text,camp\nhate a,LEFT\nhate b, Left\nlove c,Left\nlove d,NA\n", "--json")
    assert opposed(result) == {"Left": (2, 3), "NA": (0, 1)}
    assert "'LEFT' and 'Left' count as one group." in result.stderr
    assert "'NA' counts as a group." in result.stderr


def test_a_later_line_of_a_text_that_opens_with_a_date_starts_no_row(on_csv):
    result = on_csv('text,camp\n"hate a\nMay 5 we love b",x\nhate c,y\n', "--json")
    assert opposed(result) == {"x": (1, 2), "y": (1, 1)}


def test_a_group_may_be_named_as_its_column_is(on_csv):
    result = on_csv("text,toxic\nhate a,toxic\nlove b,none\ntext,toxic\n", "--json", group="toxic")
    assert opposed(result) == {"none": (0, 1), "toxic": (1, 1)}


def test_copies_count_once_in_a_group_and_bad_rows_are_named(on_csv):
    rows = "hate a,x\nRT @jane: hate a https://t.co/1,x\nhate a,y\nhate b,x,more\nhate c, \n"
    result = on_csv("text,camp\n" + rows, "--json")
    assert opposed(result) == {"x": (1, 1), "y": (1, 1)}
    assert "texts.csv, line 5: wrong number of fields" in result.stderr
    assert "1 left out: the same text is already in its group." in result.stderr


@pytest.mark.parametrize(("column", "account"), [("who", "who"), ("username", None)])
def test_one_busy_account_is_no_finding(column, account):
    rows = [
        {"text": f"{n} hate cops", "camp": "a", column: ["@Loud", "loud"][n % 2]} for n in range(40)
    ]
    rows += [
        {"text": f"{n} love cops", "camp": camp, column: f"{camp}{n}"}
        for camp in "ab"
        for n in range(20)
    ]
    assert not regard_by_group(rows, "camp", account=account).patterns.significant.any()
    assert regard_by_group(rows, "camp", account="").patterns.significant.any()


def test_one_group_has_rates_and_pairs_but_no_comparison(on_csv, scored):
    content = "text,camp\nhate a love b,x\nI hate a love b,X\nlove c,X\n"
    with pytest.raises(InputError, match="--table patterns needs two groups"):
        on_csv(content, "--table", "patterns")
    assert not scored
    result = on_csv(content)
    assert "There is one group" in result.stderr
    assert "Patterns: none" in result.stdout
    assert re.search(r"X +oppose +2 +5 +0.40000", result.stdout)
    assert re.search(r"X +1 +harm +a +b", result.stdout)


def test_texts_without_spans_give_empty_tables_with_their_columns():
    found = regard_by_group([{"text": "hm", "camp": camp} for camp in "ab"], "camp")
    for name, columns in COLUMNS.items():
        assert getattr(found, name).to_dict("list") == {column: [] for column in columns}


def test_many_small_groups_are_counted_and_cost_the_large_ones_no_power(capsys):
    small = [{"text": "see sky", "camp": f"id{n}"} for n in range(120)]
    found = regard_by_group(planted("ab") + small, "camp").patterns
    assert "no p_value: 120 of 122, such as 'id0'." in capsys.readouterr().err
    assert found.group.nunique() == 122
    tested = found.dropna(subset="p_value")
    assert set(tested.group) == {"a", "b"}
    own = tested.query("group == 'a'")
    assert own.p_adjusted.min() == pytest.approx(own.p_value.min() * len(own) * 2, abs=0)


def test_only_a_handle_that_many_accounts_use_is_named():
    rows = [{"text": f"{n} hate @POTUS love @jane{n}", "author": n} for n in range(20)]
    rows += [{"text": f"{n} hate @Joe love kids", "author": "one"} for n in range(30)]
    pairs = regard_by_group([row | {"camp": "a"} for row in rows], "camp").pairs
    assert pairs[["actor", "recipient", "records", "units"]].to_numpy().tolist() == [
        ["@someone", "kids", 30, 1],
        ["@potus", "@someone", 20, 20],
    ]


def test_a_group_stays_text_in_a_spreadsheet_and_a_terminal(on_csv):
    content = "text,camp\nhate a,=1+1\nhate b,\x1b[2Jx\n"
    printed = on_csv(content, "--table", "rates", "--format", "csv").stdout
    assert "'=1+1" in {row["group"] for row in csv.DictReader(io.StringIO(printed))}
    assert "\x1b" not in on_csv(content).output


MANY = "text,camp\n" + "".join(f"hate a,{n}\n" for n in range(1001))


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        (
            "a.csv",
            "text,side\na,b\n",
            [],
            "no column 'camp' among text, side. Pass --group-column.$",
        ),
        (
            "a.csv",
            "tweet,camp\na,b\n",
            [],
            "no column 'text' among tweet, camp. Pass --text-column.",
        ),
        ("a.csv", "text,camp\na,b\n", ["--account-column", "who"], "Pass --account-column"),
        ("a.csv", "text,camp,who\na,b,\n", ["--account-column", "who"], "No row has an account"),
        ("a.csv", "text,camp\na,\n", [], "No row has both a text and a group in 'camp'"),
        ("a.csv", "", [], "No row has both"),
        ("a.csv", "text,camp\na,b\n", ["--format", "csv"], "CSV holds one table"),
        ("a.csv", "text,camp\na,b\n", ["--text-column", ""], "needs the name of a column"),
        ("a.csv", f"text,camp\na,{'b' * 257}\n", [], "line 2: the group has over 256 characters"),
        pytest.param("a.csv", MANY, [], "line 1002: 'camp' has over 1,000 different", id="ids"),
        ("a.jsonl", '{"text": "a"}\n', [], "no object has 'camp'. Check --group-column."),
        ("a.csv", 'text,camp\na,x\n"b,x\nc,y\n', [], "line 3: broken quoting"),
        ("a.srt", "1\n", [], "captions have no columns"),
    ],
)
def test_bad_input_is_refused_before_any_scoring(on_csv, scored, name, content, options, message):
    with pytest.raises(InputError, match=message):
        on_csv(content, *options, name=name)
    assert not scored


def test_objects_without_the_text_ask_for_its_column_and_not_for_a_date(capsys):
    with pytest.raises(InputError, match="nothing in it could be read"):
        regard_by_group([{"tweet": "a", "camp": "b"}], "camp")
    assert capsys.readouterr().err.endswith("among tweet, camp. Pass --text-column.\n")


@pytest.mark.parametrize("arguments", [["texts.csv"], ["--table", "rates"], ["--format", "csv"]])
def test_files_and_tables_need_a_group_column(arguments):
    with pytest.raises(InputError, match="need --group-column"):
        run(*arguments)
