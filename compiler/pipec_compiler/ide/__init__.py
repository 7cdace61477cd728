"""What an editor asks of a workspace. Places are offsets in a source, and no answer outlives the next edit."""
