"""The face template, fitting, cameras and pose, rasterising and geometry images."""
