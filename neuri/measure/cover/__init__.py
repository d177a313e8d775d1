"""The coverage that a corpus, a library's own tests or any other tester reaches, on one meter."""
