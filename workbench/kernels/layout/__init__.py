"""Moving elements: by index, and into borders."""
