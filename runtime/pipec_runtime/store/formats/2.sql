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
