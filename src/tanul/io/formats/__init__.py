"""The readers of formats. Each takes a `Request`, and yields a `Sheet` for each block of rows.

request     what a reader is asked for
delimited   CSV, TSV and the like
excel       workbooks
parquet     Parquet
json_rows   JSON and JSON Lines
layout      where the table lies in what people typed: its header, and in text its separator
extra_rows  empty rows, units and totals in what people typed

A new format is a reader here, and a line in `files.READERS`.
"""
