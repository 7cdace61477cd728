"""Events in, instructions out. The scheduler does no work and reads no clock, so a resume replays through it exactly."""
