"""The shipped protocols, and the pages of the reports.

It holds data only.
"""
