"""The store of earlier plans that models are trained on.

It keeps contours, dose and tags, but no path, since folder names often are patient names.
"""
