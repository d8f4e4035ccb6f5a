"""From whatever the user has to a checked batch, or to an error that says what to change."""
