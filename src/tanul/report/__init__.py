"""Documents made of text, tables, formulas and pictures, for the terminal or as one HTML page.

blocks    what a document is made of. Every string in it is plain text, never markup.
figures   numbers as text, and large matrices abridged
spelling  the options that messages name, as the user would type them
notation  a formula as text or MathML
text      a document for the terminal, with `sketches` for its pictures
tiles     arrays as small pictures, for both
page      a document as HTML, with `charts` and `diagrams` for its pictures
"""
