"""What lies behind `templates`. Importing any of it imports Jinja2."""
