"""The HTTP API and the web page. Only this package needs the `serve` extra."""
