"""A planner's work on one open plan, as the window shows it.

It knows nothing of Qt, so that every rule can be tested without a window.
"""
