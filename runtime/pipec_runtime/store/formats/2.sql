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
