"""Tables about Keras, which load without it."""
