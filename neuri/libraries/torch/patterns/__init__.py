"""Seeds from the tables of Inductor's pattern matcher."""
