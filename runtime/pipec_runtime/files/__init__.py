"""What happens to files: their identity, sharing, staging, publishing and clearing. It knows nothing of steps or runs.

To scripts and expressions a `File` or `Dir` is an absolute path. Here it also has an `Identity`, its digest and size,
which stays the same wherever the content goes. A step's bytes are written once, and read at most once for that digest.

Take a cached step that writes `a.bam` and `a.bam.bai` in its folder, which lies in one of the store's `WorkFolders`.

1. `values` checks that the result and its declared `companions` exist.
2. `Identities` reads each file, and notes its digest under its inode.
3. `Sharing` hard-links the files into the cache, and later into other runs. The notes spare those runs all reading.
4. Before another step really runs on `a.bam`, `Sharing` gives its run a copy, unless `staging` gives it a link in a
   private folder. Afterwards, `Inputs` tells whether the step left the file alone.
5. `publishing` copies both files to `--output-dir`, and `clearing` removes them once nothing needs them.

`trees` holds the one rule for symbolic links, which all of these follow.
"""
