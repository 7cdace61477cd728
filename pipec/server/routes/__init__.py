"""The HTTP routes, a module for each subject.

Each module has a `routes` table. A handler is a plain function, whose annotations give the types of its query, body and
reply. All are under `/api` and need the token, but for `health` and `webhooks`.
"""
