"""The readers of formats. Each takes a `Request`, and yields a `Sheet` for each block of rows.

request     what a reader is asked for
delimited   CSV, TSV and the like
excel       workbooks
parquet     Parquet
json_rows   JSON and JSON Lines
arff        ARFF
layout      where the table lies in what people typed: its header, and in text its separator
opening     comments above a text table, and the headers of NumPy and R
extra_rows  empty rows, units and totals in what people typed
sections    headings and subtotals among its rows
unread      the names of the formats that are refused

`matlab` and `ucr` give arrays, to `array_files`.

A new format is a reader here, and a line in `files.READERS`.
"""
