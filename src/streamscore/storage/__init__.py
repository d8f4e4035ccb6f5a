"""States as bytes and files. The format is described in docs/format.md."""
