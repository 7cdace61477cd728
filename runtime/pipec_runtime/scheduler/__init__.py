"""Events in, instructions out. It does no work and reads no clock, so a resume replays through it exactly."""
