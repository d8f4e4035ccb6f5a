"""The table of metrics, and how any entry of it is read from a snapshot."""
