"""The nine published methods, which docs/methods.md describes.

Each learns one model for each kind of organ. `per_organ` does what they share.
"""
