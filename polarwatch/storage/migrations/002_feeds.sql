CREATE TABLE feed_states (
    feed text PRIMARY KEY,
    medium text NOT NULL,
    source text,  -- null where a feed carries several
    patience interval NOT NULL,  -- how far `covered_until` may trail the clock in good health
    longest_quiet interval NOT NULL,  -- between two messages, in good health
    cursor text,
    first_followed timestamptz NOT NULL DEFAULT now(),
    covered_until timestamptz NOT NULL DEFAULT now(),  -- all before is in Kafka or in an outage
    last_message timestamptz,
    last_contact timestamptz
);

CREATE TABLE past_outages (
    feed text NOT NULL,
    medium text NOT NULL,
    source text,
    since timestamptz NOT NULL,
    until timestamptz NOT NULL CHECK (until > since),
    PRIMARY KEY (feed, since)
);

-- Each channel's open turn, as the state of its joiner.
CREATE TABLE channels (
    source text PRIMARY KEY,
    joiner text,
    version bigint NOT NULL DEFAULT 0,  -- counts the changes of `joiner`
    changed timestamptz NOT NULL DEFAULT now(),
    pause_due timestamptz  -- when to end the open turn if nothing follows; null without one
);

-- Tells a segment that is sent again from one that is late.
CREATE TABLE joined_segments (
    source text NOT NULL,
    id text NOT NULL,
    joined timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (source, id)
);
CREATE INDEX ON joined_segments (source, joined);

-- Finished turns wait here until Kafka has them, so that a crash cannot cut one differently.
CREATE TABLE unsent_turns (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, turn bytea NOT NULL);

-- Inferred, because a dead process cannot report itself. Every feed makes contact each minute.
CREATE VIEW feeds_down AS
SELECT * FROM feed_states
WHERE covered_until < now() - patience
   OR coalesce(last_contact, first_followed) < now() - interval '2 minutes';

CREATE VIEW polarwatch.feeds AS
SELECT feed, medium, source, last_message, last_contact,
       feed IN (SELECT feed FROM feeds_down)
           OR coalesce(last_message, first_followed) < now() - longest_quiet AS silent
FROM feed_states;
