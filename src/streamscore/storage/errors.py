"""The error for saved data that cannot be loaded."""


class StateError(ValueError):
    """Saved data is damaged, inconsistent, too large, or from a newer version."""
