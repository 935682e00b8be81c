"""The shape refiner: a fact for every tensor, and the reason for each size that stays unknown."""
