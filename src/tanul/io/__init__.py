"""Files and frames to tables and blocks of rows, and back.

The ways in
    sources       `read_table`: a path, a frame, dicts or an array
    files         the table of formats; `read_blocks`, and `read_sheet`, which joins the blocks
    frames        pandas, NumPy and dicts to Polars

What they give
    table         `Table`: the rows of data, with their cells as they were given
    sheet         `Sheet`: a table among the other rows of its file
    other_blocks  what the blocks of one file must agree on

How a file is read
    text          a path to an open file
    streams       a file or a pipe to chunks of bytes
    decoding      bytes to text
    parsing       delimited text to cells
    formats/      a reader for each format, and what they share
    array_files   NumPy's .npy and .npz, MATLAB's .mat and UCR's .ts
    pictures      a folder of pictures

What a cell means
    cells         which are empty, and when two spellings are the same
    numbers       1234.5, 1 234,5, $5 and 3 kg
    dates         2024-01-31 14:30 and the like, as days since 1970; `zones`, `date_numbers`
    durations     14:35 and 1h 30m, as seconds

The way out
    writing       a sheet with new columns, as delimited text or for Excel

Room and limits
    limits        how large an array of samples may be
    memory        how much of it this process may use
    mapped        reads a memory map, and hands its pages back
    spill         an array that grows on disk
    forks         whether Polars works in this process

`examples` has real tables to try things on.
"""
