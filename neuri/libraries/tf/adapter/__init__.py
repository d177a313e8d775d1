"""What a graph may call in TensorFlow, how to call it, and how to write it as Python source."""
