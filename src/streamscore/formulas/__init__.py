"""Metrics as pure functions of counts and bins. An undefined value is NaN."""
