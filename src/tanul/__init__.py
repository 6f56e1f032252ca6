"""Neural networks that show their working and train through compiled vector code."""
