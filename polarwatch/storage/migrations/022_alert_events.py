"""Group spikes into events, keep the frames that moved, and make the spike tests again."""

from polarwatch.storage.database import Connection
from polarwatch.storage.roles import grant_new_views

_CHANGES = """
-- The first alert of the event that this one joined when it was announced, if it joined one.
ALTER TABLE raised_alerts ADD joined bigint;

CREATE OR REPLACE VIEW polarwatch.alerts AS
SELECT r.id, kind, subject, state, state = 'open' AND announced IS NOT NULL AS firing, summary,
       opened, resolved, found, announced, r.keyword, r.medium, a.side AS side_a, b.side AS side_b,
       window_days, window_last_day, value, baseline, rise, low, high, strength, moved,
       model, study, software, coalesce(joined, r.id) AS event
FROM raised_alerts r LEFT JOIN series a ON a.id = series_a LEFT JOIN series b ON b.id = series_b
WHERE series_a IS NULL OR a.current AND b.current;

CREATE TABLE evidence_frames (
    alert_id bigint NOT NULL REFERENCES raised_alerts ON DELETE CASCADE,
    rank integer NOT NULL,
    side text NOT NULL,
    label text NOT NULL,
    before float8 NOT NULL,
    after float8 NOT NULL,
    low float8 NOT NULL,
    high float8 NOT NULL,
    p_adjusted float8 NOT NULL,
    PRIMARY KEY (alert_id, rank)
);
CREATE VIEW polarwatch.alert_frames AS SELECT * FROM evidence_frames;

-- The divergence has a new variance, so a stored baseline cannot serve a new test.
INSERT INTO stale_work SELECT DISTINCT 'spikes', 'mentions', keyword, medium, first_day
FROM sums JOIN series ON id = series_id
WHERE grain = 'day' AND current AND id IN (
    SELECT unnest(ARRAY[series_a, series_b]) FROM window_tests WHERE measure = 'divergence');
"""


def migrate(db: Connection) -> None:
    db.execute(_CHANGES)
    grant_new_views(db)
