"""Integer linear programming over a base model, and the constraints that it keeps."""
