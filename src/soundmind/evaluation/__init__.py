"""The fold runner, metrics, intervals and the audit."""
