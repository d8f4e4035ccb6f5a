"""The three public accumulators, assembled from a state and the reads that they share."""
