"""The demo's history in a real database, and Grafana's role on it. No model is loaded."""

import json
import os
import re
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zlib import crc32

import pytest
from jsonschema import Draft7Validator
from psycopg.conninfo import make_conninfo
from storing import store, vector_of_words

from polarwatch.alerts.grafana.check import Viewer
from polarwatch.alerts.grafana.rules import rules
from polarwatch.analysis.regard_spans import target_of
from polarwatch.ingest import synthetic
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs.spikes import refresh_spikes
from polarwatch.records import Span
from polarwatch.storage.database import Connection, connect, migrate
from polarwatch.storage.frames import replace_frames
from polarwatch.storage.lag import save_sample
from polarwatch.storage.regard import Regard, store_regard
from polarwatch.storage.roles import ensure_reader_role
from polarwatch.storage.studies import adopt_study
from polarwatch.storage.vocabulary import save_period, save_terms

ENCODER = "counted words"
HOSTILE = re.compile("brutality|riot police", re.IGNORECASE)
FRIENDLY = re.compile("police officers|support the police", re.IGNORECASE)


@dataclass
class Site:
    """A migrated database, with its owner's connection and that of Grafana's role."""

    url: str
    db: Connection
    role: str
    password: str
    reader: Connection

    def view(self, days=3653, **chosen):
        """Every answer that Grafana would get, by dashboard and name."""
        now = datetime.now(UTC)
        viewer = Viewer(self.reader, now - timedelta(days), now, chosen)
        return {(answer.place, answer.name): answer for answer in viewer.everything()}

    def firing(self):
        """The rows over each rule's threshold, for the rules that have any."""
        over = {}
        for rule in rules(with_contact=False):
            query, threshold = (step["model"] for step in rule["data"])
            [limit] = threshold["conditions"][0]["evaluator"]["params"]
            if rows := [row for row in self.reader.execute(query["rawSql"]) if row.value > limit]:
                over[rule["title"]] = rows
        return over

    def store(self, records, study=synthetic.STUDY):
        """With vectors that count words, and for the police, spans that follow the frame."""
        adopt_study(self.db, study)
        matcher = Matcher(study)
        mentions = [mention for one in records for mention in matcher.mentions(one)]
        store(self.db, study, ENCODER, [(one, vector_of_words(one.passage)) for one in mentions])
        police = [_regard(one) for one in mentions if one.series.keyword == "police"]
        store_regard(self.db, "planted", police)

    def keep_terms(self, study, period, terms):
        """In place of the vocabulary job, for broadcast. Every term is an ordinary word."""
        rules = study.sides_in("broadcast")
        sides = {name: its.model_dump(mode="json") for name, its in rules.items()}
        save_terms(self.db, period.label, ENCODER, 1, terms, terms)
        sampled = SimpleNamespace(records=9, counts="")
        save_period(self.db, "broadcast", period, period.label, sides, sampled)

    def keep_shares(self, study, shares):
        """In place of the frames job: each frame's (share, low) of police, by month and side."""
        rows = [
            {"first_day": month.first, "last_day": month.last, "period": month.label, "side": side}
            | {"version": study.series("police", "broadcast", side).version, "model": ENCODER}
            | {"frame_id": frame_id, "label": "one label", "mentions": 40, "units": 9}
            | {"share": share, "low": low, "high": None if low is None else 1}
            for (month, side), frames in shares.items()
            for frame_id, (share, low) in enumerate(frames, 1)
        ]
        replace_frames(self.db, "police", "broadcast", {}, rows)

    def test_for_spikes(self, today):
        """Twice, with an idle Kafka between, as an alert is announced only then."""
        refresh_spikes(self.db, today)
        for seconds_ago in (20, 0):
            now = self.db.execute("SELECT now()").fetchone().now - timedelta(seconds=seconds_ago)
            save_sample(self.db, now, {"live": (0, 0), "backfill": (0, 0)})
        refresh_spikes(self.db, today)


def _regard(mention):
    text, start, end = mention.passage.text, mention.passage.start, mention.passage.end
    lean = 0.8 * (bool(FRIENDLY.search(text)) - bool(HOSTILE.search(text)))
    noise = crc32(mention.record.id.encode()) % 16 / 160
    police = Span(start, end, "police", "character", lean + noise, lean, 0)
    last = re.search(r"(\w+)\W*$", text)
    other = Span(*last.span(1), last[1], "character", noise, 0, lean)
    spans = [(span, target_of(span, text)) for span in (police, other)]
    return Regard(mention, police, spans, spans)


@contextmanager
def _site(server):
    name, password = f"test_{uuid.uuid4().hex}", f"it's ${uuid.uuid4().hex}"
    url = make_conninfo(server, dbname=name)
    with connect(server) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            with connect(url) as db:
                migrate(db)
                ensure_reader_role(db, name, password)
                with connect(make_conninfo(url, user=name, password=password)) as reader:
                    reader.execute("RESET ALL")  # as Grafana would find it
                    yield Site(url, db, name, password, reader)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
            admin.execute(f"DROP ROLE IF EXISTS {name}")


@pytest.fixture(scope="session")
def _best_server(request):
    has_timescale = os.environ.get("POLARWATCH_TEST_TIMESCALE")
    return request.getfixturevalue("timescaledb" if has_timescale else "postgresql")


@pytest.fixture
def site(_best_server):
    with _site(_best_server) as one:
        yield one


@pytest.fixture(scope="module")
def shared_site(_best_server):
    with _site(_best_server) as one:
        yield one


@pytest.fixture(scope="session")
def schema_faults(data):
    """A function that lists what one of Grafana's schemas has against a value."""
    schemas = {
        name: json.loads((data / "grafana" / f"{name}.jsonschema.json").read_text())
        for name in ("dashboard", "alerting", "expr")
    }
    # Grafana declares these two as `any`, which its generator wrongly turns into "object". As
    # published they refuse every override, since even the name of a column is a string.
    definitions = schemas["dashboard"]["definitions"]
    del definitions["MatcherConfig"]["properties"]["options"]["type"]
    del definitions["DynamicConfigValue"]["properties"]["value"]["type"]

    def faults(schema, definition, value):
        validator = Draft7Validator(schemas[schema] | {"$ref": f"#/definitions/{definition}"})
        errors = [one for error in validator.iter_errors(value) for one in error.context or [error]]
        return [f"{error.json_path}: {error.message:.200}" for error in errors]

    return faults
