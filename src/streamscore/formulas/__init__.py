"""Metrics as pure functions of counts and bins. An undefined value is NaN.

Classes and bins lie along the last axis. An axis before that holds many groups, which the formula
of a metric then works out all at once.
"""
