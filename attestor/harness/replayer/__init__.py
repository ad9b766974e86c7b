"""The replayer: it takes a dead worker's place, and runs its plans with no host code but ours."""
