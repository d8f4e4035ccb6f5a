"""Verdicts that need to know which rows belong together: paired models, and clusters."""
