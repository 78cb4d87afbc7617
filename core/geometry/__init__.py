"""Grids, structures, and the voxels that a structure fills.

Lengths are in mm and volumes in cc, along the DICOM patient axes. Every array and every triple runs (z, y, x).
"""
