"""Groups found without labels.

fitting   `cluster`: read the table, choose the number of groups, fit
methods   k-means, the Gaussian mixture and the self-organising map
centres   what all three leave behind, and how far a row is from each
findings  what was found, with `profiles` of the groups in the table's own units
clusters  the result, which is saved; `page` draws it
"""

from tanul.clustering.clusters import Clusters
from tanul.clustering.fitting import cluster

__all__ = ["Clusters", "cluster"]
