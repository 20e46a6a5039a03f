"""Data-quality rules as factors on the cells of coded tables."""
