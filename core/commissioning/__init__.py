"""What a physicist needs to judge a model and an installation.

It holds cross-validation, the review of a library, comparisons of plans, eligibility, and the cross-check of DVHs.
"""
