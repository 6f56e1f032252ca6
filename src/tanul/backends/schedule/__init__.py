"""Scheduling: turning a program into loops over memory. Compiling back ends share it."""
