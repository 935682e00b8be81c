"""What a model costs: its parameters, its multiply-adds and a run's memory."""
