"""The templates of plain Python, in one file for each subject. See `neuri.code.templates`."""
