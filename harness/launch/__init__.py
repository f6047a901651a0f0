"""From a backend's name to a running worker: its manifest, its environment, its process."""
