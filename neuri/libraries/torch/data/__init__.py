"""Tables about PyTorch, which load without it."""
