"""What a server does unasked: it starts runs for events, and keeps runs with no process going."""
