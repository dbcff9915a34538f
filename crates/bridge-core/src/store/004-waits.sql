-- Each time that a turn waited for the gate, and whether it was then held.
CREATE TABLE waits (
    project TEXT NOT NULL,
    turn TEXT NOT NULL,
    time INTEGER NOT NULL,
    milliseconds INTEGER NOT NULL,
    is_hold INTEGER NOT NULL
) STRICT;

-- What the agent itself says that a review cost. Most say nothing.
ALTER TABLE spending ADD COLUMN microdollars INTEGER;
