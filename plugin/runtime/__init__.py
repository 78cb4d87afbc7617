"""How a command runs: on many cases at once, with its caches, and on a terminal.

Nothing here knows what a case is for.
"""
