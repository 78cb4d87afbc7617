"""The default method: make rough plans, then learn how the clinic's plans differ from them."""

from .first_recipe import FirstVoxelTrees
from .method import VoxelTrees

__all__ = ["FirstVoxelTrees", "VoxelTrees"]
