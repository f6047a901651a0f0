"""From records to estimates, rankings and verdicts."""
