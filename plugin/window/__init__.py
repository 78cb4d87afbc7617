"""The planner's window, in Qt.

It shows a `State`, and leaves every decision to the package `session`.
"""
