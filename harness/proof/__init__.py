"""Checks a backend's training, step by step, against a float64 reference. docs/verification.md gives the method."""
