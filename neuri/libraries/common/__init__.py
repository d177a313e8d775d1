"""What the libraries share: dtypes, recipes for values, and the writing of scripts."""
