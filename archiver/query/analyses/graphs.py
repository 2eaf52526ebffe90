"""Algorithms on a graph whose nodes are numbered from 0."""

import graspologic_native
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Numbers = NDArray[np.int64]

DAMPING = 0.85
SEED = 1

_TOLERANCE = 1e-10  # of the sum of all ranks' changes in one step


def adjacency(nodes: int, sources: Numbers, targets: Numbers, weights: NDArray[np.float64]) -> sparse.csr_array:
    """The adjacency matrix. If an edge is listed twice, its weights add up."""
    return sparse.coo_array((weights, (sources, targets)), shape=(nodes, nodes)).tocsr()


def components(nodes: int, sources: Numbers, targets: Numbers) -> Numbers:
    """Each node's connected component."""
    _, groups = connected_components(adjacency(nodes, sources, targets, np.ones(len(sources))), directed=False)
    return _numbered_by_size(groups)


def pagerank(matrix: sparse.csr_array) -> NDArray[np.float64]:
    """Each node's PageRank. The ranks add up to 1, and a node with no edge out shares its rank among all nodes."""
    nodes, outgoing = matrix.shape[0], matrix.sum(axis=1)
    share = np.divide(1, outgoing, out=np.zeros(nodes), where=outgoing > 0)
    ranks: NDArray[np.float64] = np.ones(nodes) / nodes
    change = 1.0
    while change > _TOLERANCE:
        followed = DAMPING * (matrix.T @ (ranks * share))
        following = followed + (1 - followed.sum()) / nodes
        ranks, change = following, np.abs(following - ranks).sum()
    return ranks


def communities(matrix: sparse.csr_array) -> Numbers:
    """Each node's community by the Leiden algorithm, for modularity, with directions and loops left out."""
    nodes, both_ways = matrix.shape[0], matrix + matrix.T
    both_ways = (sparse.triu(both_ways, 1) + sparse.tril(both_ways, -1)).tocsr()
    groups = np.arange(nodes)
    if both_ways.nnz:
        arrays = both_ways.indptr.astype(np.int64), both_ways.indices.astype(np.int32), both_ways.data
        _, found = graspologic_native.leiden_csr(*arrays, nodes, iterations=2, seed=SEED)
        groups[list(found)] = list(found.values())
    return _numbered_by_size(groups)


def _numbered_by_size(groups: Numbers) -> Numbers:
    """Number the groups from 1, the largest first. Of two of one size, the one with the lowest node comes first."""
    _, lowest, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    numbers = np.empty(len(sizes), np.int64)
    numbers[np.lexsort((lowest, -sizes))] = np.arange(1, len(sizes) + 1)
    return numbers[group_of]
