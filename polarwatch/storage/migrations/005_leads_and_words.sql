-- One row for each two series that the lead-lag job compared, or could not.
CREATE TABLE comparisons (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    keyword text NOT NULL,
    measure text NOT NULL CHECK (measure IN ('sp', 'divergence')),
    grain text NOT NULL,
    medium_a text NOT NULL,
    sides_a text[] NOT NULL,  -- the two sides whose scores make medium_a's series
    medium_b text NOT NULL,
    sides_b text[] NOT NULL,
    verdict text NOT NULL,
    reason text,
    periods integer NOT NULL,
    first_day date,
    last_day date,
    adf_p_value_a float8,
    adf_p_value_b float8,
    differences_a integer,
    differences_b integer,
    model text NOT NULL,
    study text NOT NULL,
    software text NOT NULL,
    computed timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE comparison_lags (
    comparison_id integer NOT NULL REFERENCES comparisons ON DELETE CASCADE,
    cause text NOT NULL,
    effect text NOT NULL,
    lag integer NOT NULL,
    f float8 NOT NULL,
    p_value float8 NOT NULL,
    p_adjusted float8 NOT NULL,
    significant boolean NOT NULL,
    named boolean NOT NULL,  -- the lag that the verdict names for this direction
    PRIMARY KEY (comparison_id, cause, lag)
);

-- One row for each side classifier. Those behind a lead also have its keyword, grain and lag.
CREATE TABLE classifiers (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    topic text NOT NULL,
    medium text NOT NULL,
    side_a text NOT NULL,
    side_b text NOT NULL,
    keyword text,
    grain text,
    lag integer,
    leads boolean,  -- whether this medium is the one that moves first
    other_medium text,
    other_sides text[],
    series_ids integer[] NOT NULL,
    mentions bigint NOT NULL,  -- in those series, over all time, when it was trained
    first_day date,
    last_day date,
    reason text,  -- why it lists no words
    n_train integer,
    n_test integer,
    epochs_kept integer,
    accuracy float8,
    balanced_accuracy float8,
    precision float8,
    recall float8,
    f1 float8,
    p_value float8,
    n_attributed integer,
    completeness_error float8,
    cpu_seconds float8,
    settings jsonb NOT NULL,
    model text NOT NULL,
    study text NOT NULL,
    software text NOT NULL,
    computed timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE classifier_words (
    classifier_id integer NOT NULL REFERENCES classifiers ON DELETE CASCADE,
    method text NOT NULL CHECK (method IN ('integrated_gradients', 'log_odds')),
    side text NOT NULL,
    rank integer NOT NULL,
    word text NOT NULL,
    score float8 NOT NULL,
    PRIMARY KEY (classifier_id, method, side, rank)
);

CREATE VIEW polarwatch.lead_lag AS
SELECT id, keyword, measure, grain, medium_a, medium_b,
       sides_a[1] AS side_a, sides_a[2] AS side_b, sides_b AS sides_in_medium_b,
       EXISTS (SELECT FROM comparison_lags WHERE comparison_id = id AND significant) AS significant,
       verdict, reason, periods, first_day, last_day,
       adf_p_value_a, adf_p_value_b, differences_a, differences_b, model, study, software, computed
FROM comparisons;

CREATE VIEW polarwatch.lag_tests AS
SELECT id, keyword, measure, grain, sides_a[1] AS side_a, sides_a[2] AS side_b,
       cause, effect, lag, f, p_value, p_adjusted, significant, named
FROM comparisons JOIN comparison_lags ON comparison_id = id;

-- A classifier is hidden at once when its lead is gone, or the study sets its series aside.
CREATE VIEW standing_classifiers AS
SELECT * FROM classifiers c
WHERE NOT EXISTS (SELECT FROM series s WHERE s.id = ANY (series_ids) AND NOT s.current)
  AND (lag IS NULL OR EXISTS (
      SELECT FROM comparisons x JOIN comparison_lags l ON l.comparison_id = x.id
      WHERE l.named AND x.measure = 'divergence'
        AND (x.keyword, x.grain, l.lag) = (c.keyword, c.grain, c.lag)
        AND l.cause = CASE WHEN c.leads THEN c.medium ELSE c.other_medium END
        AND (c.medium, ARRAY[c.side_a, c.side_b], c.other_medium, c.other_sides) IN (
            (medium_a, sides_a, medium_b, sides_b), (medium_b, sides_b, medium_a, sides_a))
  ));

CREATE VIEW polarwatch.word_classifiers AS
SELECT id, topic, medium, side_a, side_b, keyword, grain, lag, leads, other_medium,
       mentions, first_day, last_day, reason, n_train, n_test, epochs_kept,
       accuracy, balanced_accuracy, precision, recall, f1, p_value,
       n_attributed, completeness_error, cpu_seconds, settings, model, study, software, computed
FROM standing_classifiers;

CREATE VIEW polarwatch.topic_words AS
SELECT id, topic, medium, side_a, side_b, method, side, rank, word, score
FROM standing_classifiers JOIN classifier_words ON classifier_id = id
WHERE lag IS NULL;

-- Where the media name their sides differently, a word is shared if either side has it.
CREATE VIEW polarwatch.lag_words AS
SELECT c.id, c.keyword, c.grain, c.lag,
       CASE WHEN c.leads THEN c.medium ELSE c.other_medium END AS cause,
       CASE WHEN c.leads THEN c.other_medium ELSE c.medium END AS effect,
       c.medium, c.side_a, c.side_b, w.method, w.side, w.rank, w.word, w.score,
       EXISTS (
           SELECT FROM classifiers o JOIN classifier_words v ON v.classifier_id = o.id
           WHERE (o.keyword, o.grain, o.lag, o.leads) = (c.keyword, c.grain, c.lag, NOT c.leads)
             AND (o.medium, ARRAY[o.side_a, o.side_b]) = (c.other_medium, c.other_sides)
             AND (c.medium, ARRAY[c.side_a, c.side_b]) = (o.other_medium, o.other_sides)
             AND (v.method, v.word) = (w.method, w.word)
             AND (v.side = w.side OR w.side <> ALL (c.other_sides))
       ) AS shared
FROM standing_classifiers c JOIN classifier_words w ON w.classifier_id = c.id
WHERE c.lag IS NOT NULL;
