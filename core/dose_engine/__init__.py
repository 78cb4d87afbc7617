"""A simple photon beam model in water, and an optimizer of its fluence.

It makes trial plans and the features of some methods. Its dose is never for treatment.
"""
