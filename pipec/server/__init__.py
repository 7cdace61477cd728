"""The HTTP API and the web page. Only this package and the editor need the `serve` extra.

`POST /api/runs` passes `middleware`, which checks its host and token. `routing` decodes its body, and a function in
`routes/` asks `access` whether the pipeline and the paths are served. That calls `pipec.api` as a command would, and
`errors` turns a refusal into JSON. `page/` is the web page, which uses only these routes.
"""
