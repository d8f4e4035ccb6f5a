"""A store that any number of processes share, in which predictions meet their labels."""
