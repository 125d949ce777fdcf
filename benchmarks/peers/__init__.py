"""oneproj beside every peer, on the same problems, thread and accuracy."""
