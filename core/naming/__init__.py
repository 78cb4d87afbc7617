"""What the name of a structure says: which organ, which side, and whether it is a target or a helper.

The words stand in vocabulary.yaml. Nothing here looks at a contour.
"""
