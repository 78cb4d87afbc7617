"""Results as pages, plots, JSON and tables, and the folders that they are written to.

No result is replaced without a copy under `earlier`.
"""
