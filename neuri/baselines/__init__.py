"""Other testers' work as commands, for `neuri cover` to measure."""
