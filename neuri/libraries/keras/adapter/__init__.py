"""What a graph may call in Keras, how to call it, and how to write it as Python source."""
