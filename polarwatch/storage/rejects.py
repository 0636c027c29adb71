"""Erasing rejected messages. They are kept as they came, with any names that they hold."""

from collections.abc import Sequence
from datetime import timedelta

import psycopg
import tenacity

from polarwatch.storage.database import Connection, scalar

LIFETIME = timedelta(days=30)  # long enough to notice them, mend the cause and replay them


def has_expired_rejects(db: Connection) -> bool:
    return bool(scalar(db, "SELECT min(time) < now() - %s FROM rejected_messages", LIFETIME))


# A backup holds the table for as long as it runs. Workers would queue behind a request for the
# lock, so the request is withdrawn and made again.
@tenacity.retry(
    retry=tenacity.retry_if_exception_type(psycopg.errors.LockNotAvailable),
    wait=tenacity.wait_fixed(2),
)
def erase_rejects(db: Connection, ids: Sequence[int] = ()) -> None:
    """Remove these rejects and the expired ones, and copy the rest to a new file.

    That also erases those that were deleted earlier. VACUUM FULL would not, while any older
    transaction is open. It waits for readers of the table, so call it outside a transaction.
    """
    with db.transaction():
        db.execute("SET LOCAL lock_timeout = '500ms'; LOCK rejected_messages")
        db.execute("CREATE TEMPORARY TABLE kept_rejects (LIKE rejected_messages) ON COMMIT DROP")
        db.execute(
            "INSERT INTO kept_rejects SELECT * FROM rejected_messages "
            "WHERE time >= now() - %s AND id <> ALL (%s)",
            [LIFETIME, list(ids)],
        )
        db.execute("TRUNCATE rejected_messages")
        db.execute("INSERT INTO rejected_messages OVERRIDING SYSTEM VALUE TABLE kept_rejects")
