"""One package for each planning system. Vendor units and words end here.

Each gives the core a `PlanningSystem`, in mm, Gy and DICOM patient axes.
"""
