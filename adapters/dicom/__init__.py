"""A planning system made of DICOM-RT files.

`sources` finds the cases in folders, `export` pairs and reads the files of one, and `writing` makes new ones.
"""
