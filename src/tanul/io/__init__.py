"""Files and frames to tables and blocks of rows, and back."""
