"""Earlier results that stand in for steps: from the cache, and from the run that `--reuse` names.

The `Starter` sits between the driver and a backend. For each job, `Lookup.look` digests what the step reads, and
`NodeKeys.key` turns that into a `Key`. `Lookup.find` holds the one rule for whether a `Result` with that key may stand
in, and `restore` brings its files to the new step. A dry run asks the same two.

If there is none, an `Execution` readies the job's files, the backend runs it, and `Lookup.keep` digests what it made
and gives the `Cache` an entry. A row records only the digests that the disk showed (`Digests`); the rest of its key is
worked out when a later run asks. The cache is plain folders, so no thread but the driver's opens the database.
"""
