-- What each member of a review was sent. Only the newest are kept.
CREATE TABLE requests (
    review INTEGER NOT NULL,
    member TEXT NOT NULL,
    text TEXT NOT NULL,
    diff TEXT NOT NULL
) STRICT;
CREATE INDEX requests_by_review ON requests (review);

-- What each member of a review used, so that statistics need not read the reviews.
CREATE TABLE spending (
    project TEXT NOT NULL,
    time INTEGER NOT NULL,
    model TEXT NOT NULL,
    tokens INTEGER NOT NULL
) STRICT;
INSERT INTO spending
SELECT project, time, coalesce(value ->> 'model', value ->> 'agent', ''), tokens
FROM reviews, json_each(iif(json_valid(reviews.json), reviews.json, '{}'), '$.data.reviewers');

CREATE INDEX reviews_by_project ON reviews (project, id, time, outcome, round, milliseconds, tokens);
CREATE INDEX proofs_by_project ON proofs (project);
CREATE INDEX findings_by_state ON findings (project, state, time);

-- The machine that a job runs on, if not this one.
ALTER TABLE jobs ADD COLUMN host TEXT;

-- A link between two files, with what a person has said of it after the finding `marked_after`.
CREATE TABLE journal (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    one TEXT NOT NULL,
    other TEXT NOT NULL,
    mark TEXT,
    marked_after INTEGER,
    note TEXT,
    UNIQUE (project, one, other)
) STRICT;

-- The findings that claim a link. How each has ended is in `findings`.
CREATE TABLE claims (
    entry INTEGER NOT NULL,
    finding INTEGER NOT NULL,
    time INTEGER NOT NULL,
    title TEXT NOT NULL,
    PRIMARY KEY (entry, finding)
) STRICT;
