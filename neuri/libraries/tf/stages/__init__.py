"""TensorFlow's targets, for the oracle and triage."""
