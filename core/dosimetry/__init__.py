"""Dose on a grid, its dose-volume histograms, and metrics such as D95%.

Doses are in Gy. A histogram is filled either from the voxels of the dose grid, or from finer samples.
"""
