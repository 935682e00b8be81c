"""Images and sound: colours, resizing, the boxes of detectors, and spectrograms."""
