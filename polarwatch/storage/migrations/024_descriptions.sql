-- What `explain` finds in a keyword's whole history, kept for the page. It holds no passage.
CREATE TABLE descriptions (
    keyword text NOT NULL,
    medium text NOT NULL,
    side_a text NOT NULL,
    side_b text NOT NULL,
    version_a text NOT NULL,  -- of the side's series
    version_b text NOT NULL,
    model text NOT NULL,
    frame_ids integer[] NOT NULL,  -- in the order of the description's frames
    description text NOT NULL,  -- JSON
    PRIMARY KEY (keyword, medium, side_a, side_b)
);

-- The frames job writes them. It enters its inputs again, and then reads every keyword.
DELETE FROM job_inputs WHERE job = 'frames';
