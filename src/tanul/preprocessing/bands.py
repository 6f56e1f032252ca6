from tanul.preprocessing.columns.band import BandColumn, Edges, checked_edges

__all__ = ["BandColumn", "Edges", "checked_edges"]
