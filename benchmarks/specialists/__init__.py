"""oneproj beside the specialist that a user would pick for bounds, a simplex, the hinge or the lasso."""
