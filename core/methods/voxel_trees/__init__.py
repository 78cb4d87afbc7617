"""The default method, voxel-trees: it predicts the dose in each voxel, and then corrects each DVH.

Its features are the anatomy and the doses of a few quick plans. docs/methods.md describes it.
"""
