-- `project` and `worktree` are the names of their folders in the state folder. Each `json` holds a format number.
CREATE TABLE worktrees (
    worktree TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    root TEXT NOT NULL,
    json TEXT NOT NULL
) STRICT;

CREATE TABLE findings (
    project TEXT NOT NULL,
    number INTEGER NOT NULL,
    worktree TEXT NOT NULL,
    time INTEGER NOT NULL,
    state TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (project, number)
) STRICT;

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    worktree TEXT NOT NULL,
    time INTEGER NOT NULL,
    round INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    milliseconds INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    json TEXT NOT NULL
) STRICT;
CREATE INDEX reviews_by_worktree ON reviews (worktree, id);

CREATE TABLE proofs (
    id TEXT NOT NULL,
    project TEXT NOT NULL,
    time INTEGER NOT NULL,
    json TEXT NOT NULL,
    UNIQUE (project, id)
) STRICT;

-- The threads in which agents worked for us, so that their usage can be told from the user's own.
CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    project TEXT NOT NULL,
    time INTEGER NOT NULL
) STRICT;

-- `json` is the task and `result` how it ended. Whether its worker lives is told by a lock file.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    time INTEGER NOT NULL,
    json TEXT NOT NULL,
    result TEXT
) STRICT;

-- One row for each attempt of a task that was handed to another agent. Its evidence is in files that `json` names.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    time INTEGER NOT NULL,
    lane TEXT NOT NULL,
    outcome TEXT NOT NULL,
    milliseconds INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    json TEXT NOT NULL
) STRICT;
