ALTER TABLE period_scores
    ADD units_a integer, ADD units_b integer, ADD separation float8, ADD unit_kind text;

CREATE OR REPLACE VIEW polarwatch.scores AS
SELECT keyword, medium, s.period, side_a, side_b, n_a, n_b, sp, divergence, s.low, s.high, p_value,
       grain, first_day::timestamp AT TIME ZONE 'UTC' AS time, first_day, s.last_day,
       s.last_day < (now() AT TIME ZONE 'UTC')::date AS finished,
       coalesce(first_day < (SELECT max(before) FROM seals), false) AS sealed, rate_a, rate_b,
       units_a, units_b, separation, unit_kind
FROM period_scores s
LEFT JOIN period_attention USING (grain, keyword, medium, first_day, side_a, side_b);

CREATE OR REPLACE VIEW polarwatch.sealed_scores AS
SELECT keyword, medium, period, side_a, side_b, n_a, n_b, sp, divergence, low, high, p_value,
       grain, first_day, last_day, model, seal, stands, units_a, units_b, separation, unit_kind
FROM judged_results, jsonb_populate_record(NULL::period_scores, result)
WHERE kind = 'period_scores';

-- Score every period again, for the new columns and interval. Sealed days have no sums.
INSERT INTO stale_work SELECT DISTINCT 'scores', 'mentions', keyword, medium, first_day
FROM sums JOIN series ON id = series_id WHERE grain = 'day' AND current;
