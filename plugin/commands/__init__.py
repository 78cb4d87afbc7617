"""What each command does, for the command line, Python and the window alike.

A command takes objects, and returns its results as objects.
"""
