//! Constrained models and their file format.
