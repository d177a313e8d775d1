"""Tables about TensorFlow, which load without it."""
