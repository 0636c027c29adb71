-- The inputs that each job reads. A job enters its own, so this lists only those that have marks.
CREATE TABLE job_inputs (job text NOT NULL, input text NOT NULL, PRIMARY KEY (job, input));
INSERT INTO job_inputs VALUES
    ('scores', 'mentions'), ('regard', 'regard'), ('spikes', 'mentions'), ('spikes', 'regard');

-- The days on which an input has changed since a job last read it. The table has no key, so
-- marking a day never waits for a job.
CREATE TABLE stale_work (
    job text NOT NULL,
    input text NOT NULL,
    keyword text NOT NULL,
    medium text NOT NULL,
    day date NOT NULL
);
INSERT INTO stale_work
SELECT 'scores', 'mentions', * FROM stale_days
UNION SELECT 'regard', 'regard', * FROM stale_regard
UNION SELECT 'spikes', CASE measure WHEN 'regard' THEN 'regard' ELSE 'mentions' END,
             keyword, medium, day FROM untested_days
UNION SELECT job, 'year', unnest(keywords), medium, first_day FROM waiting_years;

DROP TABLE stale_days, stale_regard, untested_days;
DROP FUNCTION mark_untested, mark_all_regard_stale CASCADE;
ALTER TABLE waiting_years DROP keywords;
ALTER TABLE waiting_years RENAME TO year_rests;
DELETE FROM settings WHERE name = 'history';
