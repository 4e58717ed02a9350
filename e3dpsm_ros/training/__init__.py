"""Training: settings, data, losses and the Lightning module. Needs the `train` extra."""
