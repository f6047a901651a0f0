"""Finds what else changed along with a framework's version."""

from harness.analysis.run_groups import RunGroup


def other_changes(first: RunGroup, second: RunGroup) -> str | None:
    """Name the packages beside the framework, and Python, whose versions differ between two groups.

    Return None if none does, or if the groups use different frameworks, which explains it.
    """
    framework = _framework(first)
    if not first.versions or not second.versions or framework != _framework(second):
        return None
    changes = []
    for package in first.versions | second.versions:
        before = first.versions.get(package, "not recorded")
        after = second.versions.get(package, "not recorded")
        if package != framework and before != after:
            changes.append(f"{package} ({before} against {after})")
    return ", ".join(changes) or None


def _framework(runs: RunGroup) -> str | None:
    """The backend's first requirement, which its records list first. A backend may have none."""
    if any(record.backend_version for record in runs.records):
        return next(iter(runs.versions), None)
    return None
