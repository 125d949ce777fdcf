"""Shape models beside boosting and other additive models."""
