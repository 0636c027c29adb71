-- The cleaner's version leaves the encoder's identity, so that a fix to the cleaner refuses no worker.
UPDATE settings SET value = regexp_replace(value, ' cleaner-\d+$', '')
WHERE name IN ('encoder', 'next encoder');
UPDATE final_results SET model = regexp_replace(model, ' cleaner-\d+$', '') WHERE role = 'encoder';
