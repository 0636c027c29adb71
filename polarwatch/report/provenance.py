"""Where a database's figures come from."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from polarwatch.storage.database import Connection
from polarwatch.storage.settings import ENCODER, REGARD_MODEL, setting
from polarwatch.storage.studies import provenance, stored_study


@dataclass(frozen=True)
class Provenance:
    written: datetime
    software: str
    synthetic: bool
    encoder: str | None
    regard_model: str | None
    study: str | None  # the digest that alerts, leads and words carry
    study_definition: dict[str, Any] | None


def read_provenance(db: Connection) -> Provenance:
    study = stored_study(db)
    definition = study and study.model_dump(exclude_defaults=True)
    return Provenance(
        written=datetime.now(UTC).replace(microsecond=0),
        software=version("polarwatch"),
        synthetic=bool(study and study.synthetic),
        encoder=setting(db, ENCODER),
        regard_model=setting(db, REGARD_MODEL),
        study=provenance(study)["study"] if study else None,
        study_definition=json.loads(json.dumps(definition, default=sorted)),
    )
