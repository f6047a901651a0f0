"""Helps a user to write a task: `new` drafts one from data, and `describe` shows what it holds."""
