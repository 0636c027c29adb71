-- How near each lane is to its limit on rejects. It is kept here so that a restart cannot reset it.
CREATE TABLE reject_limits (
    lane text PRIMARY KEY,
    excess bigint NOT NULL DEFAULT 0,  -- the rejects that no good messages have made up for
    exempt bigint NOT NULL DEFAULT 0,  -- how many more messages are read without counting
    reached boolean NOT NULL DEFAULT false
);

-- The planner's statistics hold samples of a column, which would outlast an erased reject.
-- Setting the type again drops those that there are.
ALTER TABLE rejected_messages ALTER content TYPE bytea, ALTER content SET STATISTICS 0;
