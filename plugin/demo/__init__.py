"""The whole flow on synthetic patients.

It runs the same commands as real cases do.
"""
