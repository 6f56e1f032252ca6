"""A table as series in time, for forecasts.

clock    the columns that tell the time
step     the usual distance between times, and the times to come
keys     the columns that tell series apart
panel    every series on its grid of steps, and the windows that are cut from it
periods  the length of the seasons
"""
