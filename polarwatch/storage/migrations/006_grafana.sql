CREATE VIEW polarwatch.watched AS
WITH study AS MATERIALIZED (SELECT value::jsonb AS study FROM settings WHERE name = 'study')
SELECT id AS series_id, topic, keyword, medium, side, (study -> 'synthetic')::boolean AS synthetic
FROM series, study, jsonb_each(study -> 'topics') AS topics (topic, keywords)
WHERE current AND keywords ? keyword;

CREATE VIEW polarwatch.quotes AS
SELECT series_id, time, source, record_id, ordinal, show, account, url,
       passage, keyword_start, keyword_end
FROM mentions WHERE NOT repeat;

-- Only the type of an error is shown: its message can quote a record or a URL.
CREATE VIEW polarwatch.jobs AS
SELECT job, started, finished, split_part(error, ':', 1) AS error
FROM job_runs WHERE id IN (SELECT max(id) FROM job_runs GROUP BY job);
