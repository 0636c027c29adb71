-- Targets now include the keywords, and a pair needs two records, so both are counted again.
INSERT INTO stale_work SELECT DISTINCT 'regard', 'regard', keyword, medium, first_day
FROM period_regard_gaps WHERE grain = 'month';

UPDATE raised_alerts SET summary = replace(
    summary, ' before: a rise of ',
    CASE WHEN value * baseline < 0 THEN ' before: it changed sides, and passed 0 by '
         ELSE ' before: it widened by ' END
) WHERE kind = 'regard';
