"""What people and programs are told of stored runs. Nothing here writes."""
