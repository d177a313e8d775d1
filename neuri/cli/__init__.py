"""The command line. Each command has a module, and `app` lists them."""
