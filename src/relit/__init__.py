"""3D-aided face recognition for dark, side-lit, shadowed, small and turned faces."""
