"""What a clinic asks of plans for one site, and what a user settles for one case.

Both are typed as YAML, and checked when they are read.
"""
