"""What a graph may call in PyTorch, how to call it, and how to write it as Python source."""
