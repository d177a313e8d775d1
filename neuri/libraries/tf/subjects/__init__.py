"""Templates of code for TensorFlow, one file for each subject. See `neuri.code.templates`."""
