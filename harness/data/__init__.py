"""From a task's data to the float32 arrays that every backend gets: read, split, encode."""
