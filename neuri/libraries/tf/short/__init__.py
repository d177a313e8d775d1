"""Short scripts: reproducers as a person would write them in a bug report."""
