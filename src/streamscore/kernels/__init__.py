"""Compiled loops and the threads that run them. The lowest layer: it imports no other."""
