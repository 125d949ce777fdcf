//! Readers of tables and matrices.
