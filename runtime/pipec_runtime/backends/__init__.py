"""Where jobs run: this machine (`local`), a Dask cluster (`dask`), or a batch system such as Slurm (`batch`).

Each is a `Backend`, which takes a job and later gives its outcome. `choice.open_backend` refuses a run whose settings
cannot work, and gives the one backend that the driver uses. If the run mixes backends or names environments, that is a
`Router`. For `task Align @big { shell … env conda "bwa.yml" }` it waits until the environment is built, looks up the
placement `big`, and hands the job to that placement's backend.
"""
