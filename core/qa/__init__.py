"""Checks the dose of a plan: for hot and cold spots, against limits and tolerances, and against the prediction.

`check.check_dose` does all of it. docs/checking.md has the rules.
"""
