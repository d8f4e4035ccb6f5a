"""The delta method: how far each row moves a metric.

A row's influence is the change in the metric per share of all weight that is added to that row.
So it does not depend on the scale of the weights, and its mean over the rows is 0.
"""
