"""Storing a batch of records. Applying a batch again, or batches in any order, changes nothing."""

from collections.abc import Sequence

from polarwatch.records import Match, Mention, Record
from polarwatch.storage.archive import add_to_archive
from polarwatch.storage.database import Connection, writing
from polarwatch.storage.imports import removed_imports
from polarwatch.storage.mentions import Vector, insert_mentions, unseen
from polarwatch.storage.refusals import NOT_ENGLISH, Refusals, count_refusals
from polarwatch.storage.removals import apply_removals
from polarwatch.storage.settings import ENCODER, fix_identity
from polarwatch.storage.studies import require_study
from polarwatch.study import Study


def store_records(
    db: Connection, study: Study, matches: Sequence[Match], removals: Sequence[Record] = ()
) -> list[Mention]:
    """Apply the deletions and edits, and archive the matches. Returns the mentions to embed."""
    if not (matches or removals):
        require_study(db, study)  # a newer study may put the records on a side
        return []
    with writing(db):
        require_study(db, study)
        sent = [*removals, *(match.record for match in matches)]
        if taken_back := removed_imports(db, {record.import_id for record in sent}):
            removals = [record for record in removals if record.import_id not in taken_back]
            matches = [match for match in matches if match.record.import_id not in taken_back]
        if removals:  # first, so that an edit is not taken for a copy of its post
            apply_removals(db, removals)
        admitted, foreign = add_to_archive(db, study, matches), Refusals()
        for match in matches:
            foreign[match.record.medium, match.record.source, NOT_ENGLISH] += match.not_english
        count_refusals(db, +foreign)
        mentions = [mention for match in admitted for mention in match.mentions]
        return [mention for mention, _ in unseen(db, mentions)]


def store_mentions(
    db: Connection,
    study: Study,
    encoder: str,
    embedded: Sequence[tuple[Mention, Vector]],
    live: bool = False,
) -> None:
    """Leaves out those that were stored, or whose records were removed, in the meantime."""
    with writing(db):
        require_study(db, study)
        fix_identity(db, ENCODER, encoder)
        vectors = {id(mention): vector for mention, vector in embedded}
        new = unseen(db, [mention for mention, _ in embedded])
        insert_mentions(db, [(one, row, vectors[id(one)]) for one, row in new], live=live)
