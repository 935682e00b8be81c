"""What each stepper plays. A story is worked out once, as plain data, for the browser and for still pictures alike."""
