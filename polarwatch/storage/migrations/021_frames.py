"""Add each keyword's frames, and each side's monthly shares of them."""

from polarwatch.storage.database import Connection
from polarwatch.storage.roles import grant_new_views

_TABLES = """
CREATE TABLE frames (
    keyword text NOT NULL,
    medium text NOT NULL,
    frame_id integer NOT NULL,
    centre bytea,  -- little-endian float32; null once the frame has gone, so its id is not reused
    PRIMARY KEY (keyword, medium, frame_id)
);

-- A sealed month keeps the frames and labels that it had.
CREATE TABLE frame_shares (
    keyword text NOT NULL,
    medium text NOT NULL,
    first_day date NOT NULL,
    last_day date NOT NULL,
    period text NOT NULL,
    side text NOT NULL,
    version text NOT NULL,  -- of the side's series
    model text NOT NULL,
    frame_id integer NOT NULL,
    label text NOT NULL,
    mentions integer NOT NULL,  -- that the share is of
    units integer NOT NULL,
    share float8 NOT NULL,
    low float8,
    high float8,
    PRIMARY KEY (keyword, medium, first_day, side, frame_id)
);

CREATE VIEW polarwatch.frames AS
SELECT keyword, medium, period, frame_id, label, side, mentions, units, share, low, high, model,
       'month' AS grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day, last_day
FROM frame_shares JOIN series USING (keyword, medium, side, version)
WHERE current AND model = (SELECT value FROM settings WHERE name = 'encoder');
"""


def migrate(db: Connection) -> None:
    db.execute(_TABLES)
    grant_new_views(db)
