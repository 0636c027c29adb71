ALTER TABLE mentions
    -- The text that the models read, where it differs from the author's words in `passage`.
    ADD respelled text,
    ADD respelled_start integer,
    ADD respelled_end integer,
    ADD reading_version smallint NOT NULL DEFAULT 2;  -- of the rules that read and cleaned it
CREATE INDEX ON mentions (series_id, fingerprint, time) WHERE NOT repeat;

-- Where `record_id` extends a short id, that id. A private person's is a pseudonym here too.
ALTER TABLE ledger ADD given_id text;
UPDATE ledger SET given_id = substring(record_id FROM '^(.+?)(?:\.0)?-\d{8}T\d{6}-[0-9a-f]{16}$')
WHERE record_id ~ '.-\d{8}T\d{6}-[0-9a-f]{16}$';

-- An edit, or the deletion of an account, covers only what was posted before this time.
ALTER TABLE tombstones ADD before timestamptz;
