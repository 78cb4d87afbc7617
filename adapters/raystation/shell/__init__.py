"""What runs inside RayStation: Python 3.8, the standard library and numpy. It takes no clinical decision."""
