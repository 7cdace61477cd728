"""Pictures of pipelines, and the report of a run. Every format is written from the `Picture` of `view`."""
