-- Format 1 of the run store. This file never changes: `2.sql` beside it will turn a store of format 1 into one of 2.
-- Columns of type BLOB hold JSON, as `codec` writes it; times are seconds since 1970.

CREATE TABLE graphs (
    digest TEXT PRIMARY KEY,
    document BLOB NOT NULL
);

CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    pipeline TEXT NOT NULL,
    file BLOB NOT NULL,
    status TEXT NOT NULL,
    started_at REAL NOT NULL,
    ended_at REAL,
    started_by TEXT NOT NULL,
    stopped_by TEXT,
    attempts INTEGER NOT NULL DEFAULT 1,
    seconds_worked REAL NOT NULL DEFAULT 0,
    kept INTEGER NOT NULL DEFAULT 0,
    graph TEXT NOT NULL REFERENCES graphs (digest)
);

-- Apart from `runs`, since these may be large and listing runs does not need them.
CREATE TABLE run_values (
    run INTEGER PRIMARY KEY,
    origin BLOB NOT NULL,
    options BLOB NOT NULL,
    outputs BLOB,
    error BLOB
);

-- The files in other runs' folders that a run started from. `path` begins with the other run's id.
CREATE TABLE borrowed_files (
    run INTEGER NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (run, path)
) WITHOUT ROWID;

-- Cleared runs whose folders are not gone yet.
CREATE TABLE leftovers (
    id TEXT PRIMARY KEY
) WITHOUT ROWID;

-- How many runs started in each second, so that an id is not used again once its run is cleared.
CREATE TABLE run_ids (
    second TEXT PRIMARY KEY,
    used INTEGER NOT NULL
) WITHOUT ROWID;

-- `key` is the run's number times 2^32, plus the step's position. With no other index, a commit writes one page.
CREATE TABLE steps (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    status TEXT NOT NULL,
    row BLOB NOT NULL
);

CREATE TABLE large_values (
    run INTEGER NOT NULL,
    digest TEXT NOT NULL,
    value BLOB NOT NULL,
    UNIQUE (run, digest)
);

-- Persistent state. `file` is relative to the folder that holds the store's.
CREATE TABLE variables (
    file TEXT NOT NULL,
    name TEXT NOT NULL,
    value BLOB NOT NULL,
    UNIQUE (file, name)
);

-- Open questions, and waits for signals. `number` gives the order in which they began to wait.
CREATE TABLE waits (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL,
    step TEXT NOT NULL,
    began INTEGER NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    key TEXT,
    choices BLOB NOT NULL,
    since REAL NOT NULL,
    deadline REAL,
    reply BLOB,
    UNIQUE (run, step)
);
CREATE INDEX waits_for_signals ON waits (text, key) WHERE kind = 'signal';
CREATE INDEX waits_with_replies ON waits (run) WHERE reply IS NOT NULL;

CREATE TABLE kept_signals (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    key TEXT,
    reply BLOB NOT NULL
);

-- Requests to a run's owner. With no step, the whole run is to stop.
CREATE TABLE stops (
    run INTEGER NOT NULL,
    step TEXT,
    by TEXT NOT NULL
);

CREATE INDEX unfinished_runs ON runs (number) WHERE ended_at IS NULL;

-- To the server. `firings` is its answer, which is `final` once the runs that can start at once have done so.
CREATE TABLE notices (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    posted_at REAL NOT NULL,
    final INTEGER NOT NULL DEFAULT 0,
    firings BLOB,
    notice BLOB NOT NULL
);

-- The triggers' queues. Here and below, `file` is as in `variables`.
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    file TEXT NOT NULL,
    trigger TEXT NOT NULL,
    event BLOB NOT NULL
);
CREATE INDEX events_by_trigger ON events (file, trigger);

-- `chain` counts the triggered runs that led to this one, itself included.
CREATE TABLE triggered_runs (
    run INTEGER PRIMARY KEY,
    file TEXT NOT NULL,
    trigger TEXT NOT NULL,
    chain INTEGER NOT NULL
);

CREATE TABLE switched_off (
    file TEXT PRIMARY KEY
) WITHOUT ROWID;

-- The variables that the server has `on change` triggers for.
CREATE TABLE watched_variables (
    file TEXT NOT NULL,
    name TEXT NOT NULL,
    initial BLOB NOT NULL,
    UNIQUE (file, name)
);

-- One row for each time that a server resumed an interrupted run.
CREATE TABLE revivals (
    run INTEGER NOT NULL
);
