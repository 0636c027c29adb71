-- A year of results, in the numbers that the jobs would write. Their values mean nothing.
INSERT INTO settings (name, value) VALUES ('encoder', 'model'), ('regard model', 'model');
DROP INDEX archive_search_words_idx;  -- the page does not use it, and it takes minutes to fill

CREATE TEMP TABLE scopes AS
SELECT DISTINCT 'police' AS keyword, 'broadcast' AS medium, first_day::text AS period, grain,
       first_day, (first_day + length::interval)::date - 1 AS last_day, 'model' AS model
FROM generate_series(0, 365) age,
     (VALUES ('day', '1 day'), ('week', '1 week'), ('month', '1 month'), ('year', '1 year'),
             ('rolling30', '30 days')) grains (grain, length),
     CAST(CASE grain WHEN 'rolling30' THEN current_date - age - 29
          ELSE date_trunc(grain, current_date - age) END AS date) first_day;

INSERT INTO sums SELECT id, grain, first_day, %(mentions)s / 730, '{}'
FROM series, scopes WHERE grain IN ('day', 'month');
INSERT INTO day_counts SELECT 'broadcast', current_date - age, side, 99, 9999, 0, 0, '{}'
FROM series, generate_series(0, 365) age;
INSERT INTO period_scores
SELECT grain, keyword, medium, first_day, last_day, period, 'cnn', 'foxnews', 70, 70,
       random(), 1 + random(), 1, 2, 0.001 FROM scopes;
INSERT INTO period_attention
SELECT grain, keyword, medium, first_day, last_day, period, 'cnn', 'foxnews', 70, 70, 9999, 9999,
       70 + random(), 70, 1, 0.5, 2 FROM scopes;
INSERT INTO period_regard_gaps
SELECT *, 'cnn', 'foxnews', 70, 70, random(), random(), random(), 0, 1, 0.5, 0.5 FROM scopes;
INSERT INTO period_regard_rates
SELECT scopes.*, side, 'oppose', 1, 2 FROM scopes, series WHERE grain IN ('month', 'year');
INSERT INTO period_regard_targets
SELECT scopes.*, 'cnn', 'foxnews', n, n::text, 20, 20, random(), random(), 1, 1, 1
FROM scopes, generate_series(1, 15) n WHERE grain IN ('month', 'year');
INSERT INTO period_regard_pairs
SELECT scopes.*, side, n, 'harm', mod(n, 5)::text, n::text, n, n, 0, 0
FROM scopes, series, generate_series(1, 40) n WHERE grain IN ('month', 'year');

CREATE TEMP TABLE samples AS
SELECT medium, grain, first_day, last_day, period, grain || period AS digest
FROM scopes WHERE grain = 'month' OR (grain = 'rolling30' AND last_day = current_date);
INSERT INTO vocabularies SELECT digest, 'model', 1 FROM samples;
INSERT INTO vocabulary_periods SELECT samples.*, %(sides)s::jsonb, 0, '' FROM samples;
INSERT INTO vocabulary_terms
SELECT digest, n, n, true, CASE n WHEN 1 THEN 'reform' ELSE n::text END, medium, 'cnn', 'foxnews',
       70, 70, 1, 1, random(), 0, 1, 50, 0.01, n < 200, 9, 9, 1.0 / n, false
FROM samples, generate_series(1, 1000) n;

INSERT INTO window_tests
SELECT 1, 2, 'divergence', current_date - age, days, random(), 1, 9, 9, 0, 1, 9, 9, 0, 0, 1, 1
FROM generate_series(0, 365) age, unnest('{1, 7, 30}'::int[]) days;
INSERT INTO raised_alerts (kind, subject, state, summary, software, keyword, medium, series_a,
                           series_b, window_last_day, window_days, value, model)
VALUES ('divergence', 'police', 'open', '', '', 'police', 'broadcast', 1, 2, current_date, 7, 1,
        'model');

-- Records
CREATE OR REPLACE TEMP VIEW said AS
SELECT n, 1 + mod(n, 2) AS series_id, (ARRAY['cnn', 'foxnews'])[1 + mod(n, 2)] AS side,
       current_date + interval '1 day' - interval '365 days' * n / %(mentions)s AS time,
       lpad(n::text, 9, '0') AS record_id,
       'police and the mayor of the town spoke of '
           || (ARRAY['reform', 'budgets', 'crime'])[1 + mod(mod(n, %(vectors)s), 3)] AS text,
       ARRAY[(15, 20, 'mayor', 'character', -0.5, -0.5, 0, 'mayor'),
             (28, 32, 'town', 'character', 0.5, 0, -0.5 * (mod(n, 5) = 0)::int, 'town')]::span[]
           AS spans
FROM generate_series(%(first)s, %(last)s) n;

INSERT INTO mentions
SELECT series_id, time, side, record_id, 0, mod(n, 101)::text, n, false, 'News', NULL, NULL,
       text, 0, 6, vector, record_id
FROM said JOIN vectors ON place = mod(n, %(vectors)s);
INSERT INTO archive (time, words, private, medium, source, record_id, side, accounts, imports,
                     unfiltered, text)
SELECT time, 12, false, 'broadcast', side, record_id, side, '{}', '{}', '{}', text || ' again.'
FROM said;
INSERT INTO mention_regard SELECT series_id, time, side, record_id, 0, 0, 0, 0, 'model', spans
FROM said;
INSERT INTO record_regard SELECT 'broadcast', side, record_id, 'model', spans FROM said;
