ALTER TABLE comparisons DROP CONSTRAINT comparisons_measure_check,
    ADD CHECK (measure IN ('sp', 'divergence', 'attention'));
