"""The clinical logic of priorplan. It knows no vendor, no DICOM, no window and no terminal.

`workflow` ties the packages together. docs/architecture.md gives their order, which a test enforces.
"""
