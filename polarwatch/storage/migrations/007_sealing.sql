-- The final results of sealed periods, which never change. The result tables hold copies of those
-- that stand, so that nothing which reads them can set two models or definitions side by side.
CREATE TABLE final_results (
    seal date NOT NULL,  -- its `before`
    kind text NOT NULL,  -- the table that it is a row of
    role text NOT NULL,  -- the setting that names its model
    model text NOT NULL,
    series_ids integer[] NOT NULL,
    result jsonb NOT NULL
);

CREATE VIEW judged_results AS
SELECT *, model = (SELECT value FROM settings WHERE name = role)
          AND series_ids <@ ARRAY(SELECT id FROM series WHERE current) AS stands
FROM final_results;

CREATE VIEW polarwatch.seals AS SELECT before, sealed, dropped, study FROM seals;

CREATE VIEW polarwatch.sealed_scores AS
SELECT keyword, medium, period, side_a, side_b, n_a, n_b, sp, divergence, low, high, p_value,
       grain, first_day, last_day, model, seal, stands
FROM judged_results, jsonb_populate_record(NULL::period_scores, result)
WHERE kind = 'period_scores';

-- A pair from fewer than three speakers is as good as a quote.
CREATE VIEW polarwatch.sealed_results AS
SELECT seal, kind, model, stands, result FROM judged_results
WHERE kind <> 'period_regard_pairs' OR (result -> 'units')::integer >= 3;
