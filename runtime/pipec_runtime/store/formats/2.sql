-- Turns a store of format 1 into one of format 2, in one transaction.

-- The store's subfolder in each `work_dir`. `path` follows a project that moves, and `written` does not.
-- `inode` is that of the database which made the folder, and so may clear it.
CREATE TABLE work_folders (
    path BLOB NOT NULL,
    written TEXT NOT NULL,
    inode TEXT NOT NULL
);

-- The folders of the runs that had a `work_dir`. A row stays until the folder is gone.
CREATE TABLE run_folders (
    id TEXT PRIMARY KEY,
    path BLOB NOT NULL
) WITHOUT ROWID;

-- What steps are searched by, so that no query has to read a row's JSON. `item` numbers a pass that is named by a key.
ALTER TABLE steps ADD COLUMN reason TEXT;
ALTER TABLE steps ADD COLUMN handled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE steps ADD COLUMN sets_state INTEGER NOT NULL DEFAULT 0;
ALTER TABLE steps ADD COLUMN item INTEGER;

-- With a `base`, `value` lacks a stretch at the position `at`: the bytes from `start` to `stop` of that other value.
ALTER TABLE large_values ADD COLUMN at INTEGER;
ALTER TABLE large_values ADD COLUMN start INTEGER;
ALTER TABLE large_values ADD COLUMN stop INTEGER;
ALTER TABLE large_values ADD COLUMN base TEXT;

-- A stage's tries before the last one, which its row holds. `step` is its key in `steps`, and `number` the job's.
CREATE TABLE tries (
    step INTEGER NOT NULL,
    number INTEGER NOT NULL,
    try BLOB NOT NULL,
    PRIMARY KEY (step, number)
) WITHOUT ROWID;
CREATE TRIGGER tries_go_with_their_step AFTER DELETE ON steps BEGIN
    DELETE FROM tries WHERE step = old.key;
END;

CREATE TEMP TABLE old_fields AS SELECT key,
    json_extract(text, '$.reason') AS reason,
    ifnull(json_extract(text, '$.handled'), 0) AS handled,
    coalesce(json_type(text, '$.sets'), json_type(text, '$.earlier_sets')) IS NOT NULL AS sets_state,
    json_extract(text, '$.jobs') AS jobs,
    CASE WHEN json_extract(text, '$.backing_off') THEN ifnull(json_extract(text, '$.deadline'), 0) END AS retry_at
FROM (SELECT key, CAST(row AS TEXT) AS text FROM steps) WHERE json_valid(text);
CREATE UNIQUE INDEX temp.old_fields_by_key ON old_fields (key);

INSERT INTO tries SELECT old_fields.key, value, CAST(json_object('number', value, 'attempt', job.key + 1) AS BLOB)
FROM old_fields, json_each(jobs) AS job WHERE job.key < json_array_length(jobs) - 1;

-- New fields go in front of a row's text, which is otherwise left alone so that the marks of `codec` stay as they are.
UPDATE steps SET (reason, handled, sets_state, row) = (
    SELECT reason, handled, sets_state, CAST(
        '{"retry_at":' || ifnull(retry_at, 'null') || ',"last_try":' || CASE WHEN jobs IS NULL THEN 'null' ELSE json_object(
            'number', json_extract(jobs, '$[' || (json_array_length(jobs) - 1) || ']'), 'attempt', json_array_length(jobs)
        ) END || ',' || substr(CAST(row AS TEXT), 2) AS BLOB
    ) FROM old_fields WHERE old_fields.key = steps.key
) WHERE key IN (SELECT key FROM old_fields);
DROP TABLE old_fields;

-- Each trigger that was ever served, backfilled or switched. `served_since` is null unless its file declared it when
-- a server last read that. `last_tick` is the time up to which its ticks are dealt with. A trigger on a run event has
-- the watched pipeline in `subject` and `subject_file`. `secrets` names the variables that its events may not hold.
CREATE TABLE triggers (
    number INTEGER PRIMARY KEY,
    file TEXT NOT NULL,
    name TEXT NOT NULL,
    is_on INTEGER NOT NULL DEFAULT 1,
    served_since REAL,
    last_tick REAL,
    kind TEXT,
    subject TEXT,
    subject_file TEXT,
    secrets TEXT NOT NULL DEFAULT '',
    UNIQUE (file, name)
);

-- The triggers' histories. `event` is the row of `events` while it is queued, and `outcome` outlasts the run's record.
CREATE TABLE firings (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    trigger INTEGER NOT NULL,
    time REAL NOT NULL,
    at REAL NOT NULL,
    cause TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT,
    event INTEGER,
    run_id TEXT,
    outcome TEXT
);
CREATE INDEX firings_by_trigger ON firings (trigger);
CREATE INDEX firings_by_event ON firings (event) WHERE event IS NOT NULL;
CREATE INDEX firings_by_run ON firings (run_id) WHERE run_id IS NOT NULL;

CREATE TABLE firing_totals (
    trigger INTEGER NOT NULL,
    status TEXT NOT NULL,
    total INTEGER NOT NULL,
    PRIMARY KEY (trigger, status)
) WITHOUT ROWID;

-- The digest of each `key` that a trigger has had lately.
CREATE TABLE event_keys (
    trigger INTEGER NOT NULL,
    key TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (trigger, key)
) WITHOUT ROWID;
CREATE INDEX event_keys_by_age ON event_keys (at);

-- The files that have fired a trigger. `stamp` is how the file last looked with that content.
CREATE TABLE taken_files (
    trigger INTEGER NOT NULL,
    path BLOB NOT NULL,
    digest TEXT NOT NULL,
    stamp TEXT NOT NULL,
    PRIMARY KEY (trigger, path, digest)
) WITHOUT ROWID;

-- Apart from the runs, which `runs_keep` clears while a long backfill is still going.
CREATE TABLE completed_ticks (
    trigger INTEGER NOT NULL,
    time REAL NOT NULL,
    PRIMARY KEY (trigger, time)
) WITHOUT ROWID;

ALTER TABLE triggered_runs ADD COLUMN tick REAL;
ALTER TABLE triggered_runs ADD COLUMN caught_up INTEGER NOT NULL DEFAULT 0;

-- Run events that the server has not offered to their triggers yet.
CREATE TABLE run_events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    trigger INTEGER NOT NULL,
    event BLOB NOT NULL
);
CREATE INDEX run_events_by_trigger ON run_events (trigger);

-- The waits and interruptions of a run that have been announced, so that none is announced twice.
CREATE TABLE announcements (
    run INTEGER NOT NULL,
    what TEXT NOT NULL,
    PRIMARY KEY (run, what)
) WITHOUT ROWID;

-- The run that last set a variable, if one did.
ALTER TABLE variables ADD COLUMN run_id TEXT;

-- What steps hold of the counts that all runs share, and what they wait for. `counts` is a JSON object.
CREATE TABLE claims (
    number INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    step TEXT NOT NULL,
    counts BLOB NOT NULL,
    is_held INTEGER NOT NULL,
    is_call INTEGER NOT NULL,
    UNIQUE (run, step)
);
