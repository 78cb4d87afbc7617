"""A trained model: how it is trained, calibrated, stored and approved, and which cases it applies to.

It adds bands, cOAR and a range to the bare curves of a method.
"""
