import pytest
from harness import record

from polarwatch.records import InputError
from polarwatch.study import load_study

SIDES = '[sides.social]\nleft.accounts = ["@Ann"]\nright.accounts = ["bob"]\n'


def test_built_in_study_is_the_papers():
    study = load_study()
    assert (len(study.topics), len(study.watched)) == (6, 9)
    assert list(study.sides_in("broadcast")) == list(study.sides_in("social")) == ["cnn", "foxnews"]


def test_study_saved_on_windows_puts_accounts_on_sides(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text('topics.tax = ["Tax"]\n' + SIDES, encoding="utf-8-sig", newline="\r\n")
    study = load_study(path)
    assert list(study.watched) == ["tax"]
    assert study.sides_of(record(medium="social", account="ANN")) == ["left"]
    assert study.sides_of(record(medium="broadcast", account="ANN")) == []


def test_sides_option_applies_to_every_medium():
    study = load_study(sides=["CNN", " msnbc"])
    assert study.sides_of(record(medium="radio", source="msnbc")) == ["msnbc"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("topics = [", "Cannot read the study"),
        (SIDES, "no topics"),
        ('topics.a = ["?"]\n' + SIDES, "has no letter or digit"),
        ('topics.a = ["a"]\nkeywords.b.spellings = []\n' + SIDES, "'b' is in no topic"),
        ('topics.a = ["a"]\nkeywords.a.speling = []\n' + SIDES, "keywords.a.speling"),
        ('topics.a = ["a"]\nsides.m.one.sources = ["x"]', "at least 2"),
        ('topics.a = ["a"]\n' + SIDES + "third = {}", "third: a side needs"),
    ],
)
def test_faulty_study_is_refused_with_the_place(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_study(tmp_path / "study.toml")


def test_one_string_is_one_keyword_and_not_its_letters():
    assert load_study(keywords="police", sides="a,b") == load_study(
        keywords=["police"], sides=["a", "b"]
    )


def test_spelling_that_a_list_of_exact_cases_lacks_is_refused(tmp_path):
    file = tmp_path / "study.toml"
    file.write_text(
        '[topics]\nice = ["ice"]\n[keywords.ice]\nspellings = ["La Migra"]\nexact_case = ["ICE"]\n'
    )
    with pytest.raises(InputError, match="add 'la migra', in its case, to exact_case"):
        load_study(file, sides="a,b")
