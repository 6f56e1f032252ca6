"""A file for each command. Each imports what it needs only when it runs, so `--help` is quick."""
