import pytest
from faults.kinds import KINDS
from faults.suite import run_suite

pytestmark = pytest.mark.slow


def test_each_record_counts_once_through_every_kind_of_fault(tmp_path):
    figures = run_suite(tmp_path, seed=0, faults=len(KINDS), records=2_000)
    print(f"The database was {figures.database}.")
    assert len(figures.faults) == len(set(KINDS))
    assert figures.changes.keys() == {"watch tariffs", "study apply", "study undo"}
    assert {
        "duplicate",
        "resent",
        "repeat",
        "deletion",
        "off-side",
        "poison",
    } <= figures.messages.keys()
    assert figures.repeats
    assert figures.records > figures.mentions
    assert figures.rates
