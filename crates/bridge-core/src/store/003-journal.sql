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
