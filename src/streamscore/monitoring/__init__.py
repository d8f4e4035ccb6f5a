"""Windows over a stream of predictions, with late labels, drift and alerts."""
