"""From records to estimates, standings and verdicts."""
