"""Compiled loops and the threads that run them. The lowest layer: it imports no other.

Two habits here are for speed alone. An index wrapped in ``np.uint64`` spares Numba its check for
negative indices. Multiplying by 0 or 1 stands in for a branch that no processor could predict.
"""
