"""Applies a protocol to a case: finds its targets and organs, their doses, and where they lie to each other.

`preparation.prepare` does all of it, and returns the `MatchedCase` that the later packages work on.
"""
