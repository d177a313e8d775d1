"""The templates of code that needs PyTorch. See `neuri.code.templates`."""
