"""NeuRI (Liu et al., 2023): learning a library's operator rules from traces of its calls."""
