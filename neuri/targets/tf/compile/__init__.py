"""TensorFlow's targets, for the oracle and triage. Only `testbed` loads without TensorFlow."""
