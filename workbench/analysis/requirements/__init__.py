"""What the ops of a graph demand of its input sizes."""
