"""Not working twice: the keys of steps, the cache, earlier runs, partial runs and dry runs."""
