"""Prediction files, read in chunks of bounded size."""
