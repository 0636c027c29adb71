from pathlib import Path

import pytest

from polarwatch.records import InputError
from polarwatch.settings import read_settings

SECRETS = ["DATABASE", "NOTIFY", "X_TOKEN", "KAFKA_PASSWORD"]
SECRETS += ["GRAFANA_PASSWORD", "GRAFANA_TOKEN", "GRAFANA_CONTACT"]


@pytest.mark.parametrize("name", SECRETS)
def test_secret_is_read_but_never_shown(name, monkeypatch):
    monkeypatch.setenv(f"POLARWATCH_{name}", "correct-horse")
    settings = read_settings()
    assert "correct-horse" in str(vars(settings))
    assert "correct-horse" not in repr(settings)


def test_empty_variable_counts_as_unset(monkeypatch):
    monkeypatch.setenv("POLARWATCH_HOME", "")
    monkeypatch.setenv("POLARWATCH_WORDS_LAYERS", "")
    monkeypatch.setenv("POLARWATCH_WORDS_EPOCHS", "0")
    settings = read_settings()
    assert settings.home != Path()
    assert settings.words == {"EPOCHS": "0"}


def test_required_variable_keeps_its_spaces_and_is_named_when_blank(monkeypatch):
    monkeypatch.setenv("POLARWATCH_GRAFANA_PASSWORD", " horse ")
    assert read_settings().require("grafana_password") == " horse "
    monkeypatch.setenv("POLARWATCH_GRAFANA_PASSWORD", " ")
    with pytest.raises(InputError, match=r"^Set POLARWATCH_GRAFANA_PASSWORD\.$"):
        read_settings().require("grafana_password")
