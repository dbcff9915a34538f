-- Each project's edits that have had no pass. They are moved here from the ledgers in `worktrees`.
CREATE TABLE backlogs (
    project TEXT PRIMARY KEY,
    json TEXT NOT NULL
) STRICT;
