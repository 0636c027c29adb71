INSERT INTO series (keyword, medium, side, version)
SELECT keyword, medium, side, '' FROM unnest(%(keywords)s::text[]) keyword,
    unnest('{broadcast, social}'::text[]) medium, unnest('{cnn, foxnews}'::text[]) side
ORDER BY keyword <> 'police', 1, 2, 3;

CREATE TEMP TABLE pairs AS
SELECT keyword, medium, min(id) AS a, max(id) AS b FROM series GROUP BY 1, 2;

CREATE TEMP TABLE periods AS
SELECT DISTINCT grain, first_day, (first_day + length::interval)::date - 1 AS last_day,
       CASE grain WHEN 'year' THEN left(first_day::text, 4) WHEN 'month' THEN left(first_day::text, 7)
           ELSE first_day::text END AS period
FROM generate_series(0, %(days)s) age,
     (VALUES ('day', '1 day'), ('week', '1 week'), ('month', '1 month'), ('year', '1 year'),
             ('rolling30', '30 days')) grains (grain, length),
     CAST(CASE grain WHEN 'rolling30' THEN current_date - age - 29
          ELSE date_trunc(grain, current_date - age) END AS date) first_day;

CREATE TEMP VIEW scopes AS
SELECT keyword, medium, period, grain, first_day, last_day, 'model' AS model FROM pairs, periods;

-- Half of them are of the keyword and medium that the dashboards show.
INSERT INTO mentions
SELECT CASE WHEN mod(n, 4) < 2 THEN 1 + mod(n, 2) ELSE 3 + mod(n / 4, 34) END,
       now() - make_interval(days => %(days)s) * (1 - n::float8 / %(mentions)s),
       'source', n::text, 0, 'unit', n, mod(n, 7) = 0, 'show', NULL, NULL,
       repeat('some words ', 27), 110, 114, '\x0000803f', n::text
FROM generate_series(1, %(mentions)s) n;

INSERT INTO period_scores
SELECT grain, keyword, medium, first_day, last_day, period, 'cnn', 'foxnews', 70, 70,
       random(), random(), random(), random(), random() FROM scopes;
INSERT INTO period_regard_gaps
SELECT *, 'cnn', 'foxnews', 70, 70, random(), random(), random(), 0, 1, 0.5, 0.5 FROM scopes;
INSERT INTO period_regard_rates
SELECT scopes.*, side, n::text, 1, 2 FROM scopes, generate_series(1, 6) n,
    unnest('{cnn, foxnews}'::text[]) side WHERE grain IN ('month', 'year');
INSERT INTO period_regard_patterns
SELECT scopes.*, 'cnn', 'foxnews', 'label', n::text, 1, 2, 1, 2, 0, 1, 1, random()
FROM scopes, generate_series(1, 20) n WHERE grain IN ('month', 'year');
INSERT INTO period_regard_targets
SELECT scopes.*, 'cnn', 'foxnews', n, n::text, 20, 20, random(), random(), 1, 1, 1
FROM scopes, generate_series(1, 30) n WHERE grain IN ('month', 'year');
INSERT INTO period_regard_pairs
SELECT scopes.*, side, n, 'harm', mod(n, 5)::text, n::text, n, n, 0, 0
FROM scopes, generate_series(1, 20) n, unnest('{cnn, foxnews}'::text[]) side
WHERE grain IN ('month', 'year');

INSERT INTO day_counts
SELECT medium, current_date - age, side, 99, 9999, 0, 0, '{}'
FROM unnest('{broadcast, social}'::text[]) medium, generate_series(0, %(days)s) age,
    unnest('{cnn, foxnews}'::text[]) side;
INSERT INTO period_attention
SELECT grain, keyword, medium, first_day, last_day, period, 'cnn', 'foxnews', 70, 70, 9999, 9999,
       70, 70, 1, 0.5, 2, CASE WHEN mod(current_date - first_day, 30) = 0 THEN 'why' END FROM scopes;

INSERT INTO settings (name, value) VALUES ('encoder', 'model');
INSERT INTO frame_shares
SELECT keyword, medium, first_day, last_day, period, side, '', model, n, 'some words', 70, 9,
       random(), 0, 1
FROM scopes, unnest('{cnn, foxnews}'::text[]) side, generate_series(1, 8) n WHERE grain = 'month';

-- A thousand terms for each month of a medium, and for its last 30 days.
CREATE TEMP TABLE samples AS
SELECT DISTINCT medium, grain, first_day, last_day, period, medium || grain || period AS digest
FROM scopes WHERE grain = 'month' OR (grain = 'rolling30' AND last_day = current_date);
INSERT INTO vocabularies SELECT digest, 'model', 1 FROM samples;
INSERT INTO vocabulary_periods
SELECT samples.*, %(sides)s::jsonb -> medium, 0, '' FROM samples;
INSERT INTO vocabulary_terms
SELECT digest, n, n, n > 500, n::text, medium, 'cnn', 'foxnews', 70, 70, 1, 1, random(), 0, 1, 50,
       random(), n < 200, 9, 9, 1, mod(n, 3) = 0 FROM samples, generate_series(1, 1000) n;

INSERT INTO window_tests
SELECT a, b, measure, current_date - age, days, random(), 1, 9, 9, 0, 1, 9, 9, 0, 0, 1, random()
FROM pairs, unnest('{divergence, regard}'::text[]) measure, generate_series(0, %(days)s) age,
    unnest('{1, 7, 30}'::int[]) days;

-- A spike in each measure of each pair every two months, and an open alert of every other kind.
INSERT INTO raised_alerts (kind, subject, state, summary, opened, software, keyword, medium,
                           series_a, series_b, window_last_day, window_days)
SELECT kind, keyword, CASE age WHEN 0 THEN 'open' ELSE 'resolved' END, repeat('why ', 60),
       current_date - age, '', keyword, medium, a, b, current_date - age, 7
FROM pairs, unnest('{divergence, regard}'::text[]) kind, generate_series(0, %(days)s, 60) age;
INSERT INTO evidence_words SELECT id, side, n, 'word', 3
FROM raised_alerts, generate_series(1, 10) n, unnest('{cnn, foxnews}'::text[]) side;
INSERT INTO evidence_frames SELECT id, n, 'cnn', 'some words', 0, 1, 0, 1, 0
FROM raised_alerts, generate_series(1, 3) n;
INSERT INTO evidence_quotes
SELECT id, row_number() OVER (PARTITION BY id), quoted.* FROM raised_alerts, (
    SELECT series_id, time, source, record_id, ordinal FROM mentions
    WHERE series_id = 1 ORDER BY time DESC LIMIT 10
) quoted;
INSERT INTO raised_alerts (kind, subject, state, summary, opened, software)
SELECT unnest('{lead, silent_feed, consumer_lag, gap, rejects, job}'::text[]), '', 'open', '',
       current_date - 1, '';

INSERT INTO comparisons (keyword, measure, grain, medium_a, sides_a, medium_b, sides_b, verdict,
                         periods, model, study, software)
SELECT keyword, measure, grain, 'broadcast', '{cnn, foxnews}', 'social', '{cnn, foxnews}', '',
       120, '', '', ''
FROM unnest(%(keywords)s::text[]) keyword, unnest('{sp, divergence}'::text[]) measure,
    unnest('{month, week, day}'::text[]) grain;
CREATE TEMP TABLE directions (cause, effect) AS VALUES ('broadcast', 'social'), ('social', 'broadcast');
INSERT INTO comparison_lags
SELECT id, cause, effect, lag, 1, 1, 1, lag = 2, lag = 2 AND cause = 'broadcast'
FROM comparisons, directions, generate_series(1, 12) lag;
INSERT INTO classifiers (topic, medium, side_a, side_b, keyword, grain, lag, leads, other_medium,
                         other_sides, series_ids, mentions, settings, model, study, software)
SELECT keyword, cause, 'cnn', 'foxnews', keyword, 'month', lag, cause = 'broadcast', effect,
       '{cnn, foxnews}', '{}', 0, '{}', '', '', ''
FROM unnest(%(keywords)s::text[]) keyword, directions, unnest('{NULL, 2}'::int[]) lag;
INSERT INTO classifier_words SELECT id, method, side, n, n::text, 1
FROM classifiers, unnest('{integrated_gradients, log_odds}'::text[]) method,
    unnest('{cnn, foxnews}'::text[]) side, generate_series(1, 10) n;

-- The week of samples and runs that is kept, and a weekly outage.
INSERT INTO lag_samples SELECT time, lane, 9, 1
FROM generate_series(now() - interval '7 days' * %(share)s, now(), '5 seconds') time,
    unnest('{live, backfill, regard, regard-backfill, segments}'::text[]) lane;
INSERT INTO job_runs (job, started, finished) SELECT job, time, time
FROM generate_series(now() - interval '7 days' * %(share)s, now(), '10 seconds') time,
    unnest('{scores, spikes, regard}'::text[]) job;
INSERT INTO rejected_messages (time, origin, reason, content)
SELECT now() - make_interval(hours => n), n::text, 'not JSON: at ' || n, ''
FROM generate_series(1, %(days)s * 24) n;
INSERT INTO past_outages
SELECT 'captions', 'broadcast', NULL, current_date - age, current_date - age + interval '1 hour'
FROM generate_series(1, %(days)s, 7) age;
INSERT INTO missed_offsets (lane, topic, partition, topic_id, offsets)
VALUES ('live', 'posts', 0, '', '{[0, 9)}');
INSERT INTO feed_states (feed, medium, patience, longest_quiet)
VALUES ('captions', 'broadcast', '1 hour', '1 hour');
INSERT INTO heartbeats VALUES ('worker', 'torch', now());
