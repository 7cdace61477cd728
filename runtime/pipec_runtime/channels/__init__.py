"""Items in flight between the members of a unit. They pass neither the scheduler nor the store."""
