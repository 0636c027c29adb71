"""A database that is filled with stand-in models, and looked after through the command line."""

import json
import re
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from types import SimpleNamespace
from zlib import crc32

import numpy as np
from harness import record
from typer.testing import CliRunner

from polarwatch.cli import app
from polarwatch.inference.backends import Backend
from polarwatch.ingest.matching import Matcher
from polarwatch.jobs.attention import refresh_attention
from polarwatch.jobs.fill import Filler
from polarwatch.jobs.model_change import upgrade_job
from polarwatch.jobs.regard import refresh_regard
from polarwatch.jobs.scores import refresh_scores
from polarwatch.jobs.spikes import refresh_spikes
from polarwatch.offline.contents import read_contents
from polarwatch.offline.scores import attention_in, counted_mentions, score_mentions
from polarwatch.periods import Grain
from polarwatch.records import Span
from polarwatch.storage.batches import store_mentions, store_records
from polarwatch.storage.database import Connection
from polarwatch.storage.model_change import adopt_regard_model
from polarwatch.storage.regard import Regard, store_regard, unscored
from polarwatch.storage.studies import adopt_study
from polarwatch.study import Study, load_study

OLD_ENCODER, OLD_SCORER = "old", "old/int8-3/window-1"
NEW_SCORER = "new/int8-3/window-2"  # as a later release would ship it


def embed(passages, model="old"):
    """Vectors that depend on the text and the model. "Heroes" moves one far."""
    seeds = [crc32(f"{model} {one.start} {one.text}".encode()) for one in passages]
    vectors = np.array([np.random.default_rng(seed).normal(0, 0.1, 8) for seed in seeds])
    for vector, passage in zip(vectors, passages, strict=True):
        vector[int("heroes" in passage.text)] += 1
        vector /= np.linalg.norm(vector)
    return vectors.astype(np.float32)


def score(model, mentions):
    """Regard that depends on the text and the model. "They" and "us" are the spans."""

    def value(text):
        return crc32(f"{model} {text}".encode()) % 64 / 32 - 1

    def spans(text):
        return [
            (Span(*word.span(), word[0], "character", value(text), -0.5, -0.5), word[0])
            for word in re.finditer(r"\b(they|us)\b", text)
        ]

    return [
        Regard(
            mention,
            Span(passage.start, passage.end, "", "topic", value(passage.text), 0, 0),
            spans(passage.text),
            spans(mention.record.text),
        )
        for mention in mentions
        for passage in [mention.passage]
    ]


def use_new_models(monkeypatch, before_each_batch=lambda: None):
    """Have `reembed` and `rescore` load the stand-ins named "new"."""

    def embed_anew(passages):
        before_each_batch()
        return embed(passages, "new")

    def score_anew(scorer, mentions):
        before_each_batch()
        return score(scorer.identity, mentions)

    encoder = SimpleNamespace(backend=Backend.TORCH, embed=embed_anew)
    scorer = SimpleNamespace(identity="new")
    monkeypatch.setattr("polarwatch.inference.encoder.load_encoder", lambda _: encoder)
    monkeypatch.setattr("polarwatch.inference.regard.scorer.load_scorer", lambda *_: scorer)
    monkeypatch.setattr("polarwatch.offline.mention_regard.score", score_anew)


def post(number, account, text=None, to="CNN", **fields):
    defaults = {"id": f"post{number}x", "medium": "social", "source": "twitter", "reply_to": to}
    defaults["time"] = datetime(2019, 6, 3, 12, number % 60, tzinfo=UTC)
    text = text or f"they told us of police {number}"
    return record(text, account=account, **defaults | fields)


def deleted(one):
    return one.model_copy(update={"deleted": True})


def analyzed(records, study, grain=Grain.MONTH, model="old"):
    """The rows of `analyze`, which knows no database."""
    matcher = Matcher(study)
    contents = read_contents((one, matcher.match(one)) for one in records)
    mentions, rates = (
        counted_mentions(contents.mentions, grain),
        attention_in(contents, study, grain),
    )
    scores = score_mentions(mentions, rates, study, grain, lambda passages: embed(passages, model))
    return list(map(asdict, scores))


@dataclass
class Keeper:
    db: Connection
    url: str
    study: Study = field(default_factory=load_study)
    scorer: str = OLD_SCORER

    def put(self, records, *, regard=True, fill=True):
        """Do as a worker with the old models does."""
        adopt_study(self.db, self.study)
        if fill:
            self.fill(regard=regard)
        matches = list(filter(None, map(Matcher(self.study).match, records)))
        removals = [one for one in records if one.deleted or one.is_edit]
        if new := store_records(self.db, self.study, matches, removals):
            embedded = list(zip(new, embed([one.model_input for one in new]), strict=True))
            store_mentions(self.db, self.study, OLD_ENCODER, embedded)
        if regard:
            self.score_regard([match.record for match in matches if match.mentions])

    def fill(self, embed=embed, *, regard=True):
        asked = []
        Filler(OLD_ENCODER, embed, asked.extend).fill(self.db)
        if regard and asked:
            self.score_regard(asked)

    def score_regard(self, records):
        mentions = Matcher(self.study).with_clean_records(unscored(self.db, records))
        store_regard(self.db, self.scorer, score(self.scorer, mentions))

    def run_jobs(self):
        refresh_scores(self.db)
        refresh_attention(self.db)
        refresh_regard(self.db)
        refresh_spikes(self.db)

    def run(self, *arguments, status=0, answer=None, stream="stdout"):
        """Raises InputError where the real program would print it."""
        command = [*map(str, arguments), "--database", self.url]
        result = CliRunner().invoke(app, command, input=answer, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return getattr(result, stream)

    def export(self, *arguments):
        return json.loads(self.run("export", "--format", "json", *arguments))

    def query(self, sql, *parameters):
        return self.db.execute(sql, parameters or None).fetchall()

    def everything(self):
        """All that the database holds, as lower-case text."""
        tables = self.query("SELECT tablename FROM pg_tables WHERE schemaname = 'polarwatch_store'")
        with self.db.transaction():
            self.db.execute("SET LOCAL bytea_output = 'escape'")
            rows = [self.query(f"SELECT t::text FROM {table} t") for (table,) in tables]
        return "\n".join(text for table in rows for (text,) in table).lower()

    def begin_upgrade(self, model):
        """Do as a worker with a newer regard model does when it starts."""
        adopt_regard_model(self.db, model)
        self.scorer = model

    def run_upgrade(self, before_each_batch=lambda mentions: None):
        def read(mentions):
            before_each_batch(mentions)
            return score(model, mentions)

        model = self.scorer
        upgrade_job(model, read).run(self.db, on_demand=True)
