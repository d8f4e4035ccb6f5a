"""Searches and judgements of any state. The page and the command only present them."""
