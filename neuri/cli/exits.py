"""The exit statuses of every command."""

EXIT_FAULT = 1  # A fault in the library under test, and nothing else.
EXIT_USAGE = 2  # Bad usage, input or set-up.
EXIT_OUR_BUG = 3
EXIT_INCONCLUSIVE = 4  # No fault was found, but what was asked for was not tested.
EXIT_INTERRUPTED = 130
