"""pyRadPlan, the open planning system from DKFZ: its pencil beams, objectives and solver, on DICOM files."""
