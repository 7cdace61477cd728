"""Check, build and run `.pipe` pipelines."""
