"""Adapters for other frameworks. Import the one that you need; each loads its own framework."""
