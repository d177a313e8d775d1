"""Short scripts: a fault as a person would show it, in a functional model."""
