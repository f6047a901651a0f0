"""Checks a backend's training against a float64 reference. docs/verification.md gives the method.

It runs in the worker, so it needs only NumPy, and its time and memory count against one cell.
"""
