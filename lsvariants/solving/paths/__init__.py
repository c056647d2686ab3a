"""Many points of one problem: their grids, their order and their workers."""
