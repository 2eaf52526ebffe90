"""How unlikely a weight is by chance. docs/networks.md states the model.

The null model is the same posts with their authors shuffled. An edge's weight is then hypergeometric. The population
is all posts but the target's, the draws are the source's posts, and a hit is a post that matches one of the target's.
The reach is the number of such posts in the population.
"""


def surprise(hits: str, draws: str, reach: str, population: str) -> str:
    """In SQL, minus the decimal logarithm of the chance of at least that many hits.

    Each further hit is less likely than the last by a falling ratio, so a geometric series bounds the tail closely.
    """

    def log_choose(total: str, chosen: str) -> str:
        return f"(lgamma({total} + 1) - lgamma({chosen} + 1) - lgamma({total} - ({chosen}) + 1))"

    misses, out_of_reach = f"({draws} - {hits})", f"({population} - {reach})"
    exactly = f"{log_choose(reach, hits)} + {log_choose(out_of_reach, misses)} - {log_choose(population, draws)}"
    ratio = f"({reach} - {hits}) / ({hits} + 1) * {misses} / ({out_of_reach} - {misses} + 1)"
    return f"CASE WHEN {ratio} < 1 THEN greatest(0, (ln(1 - {ratio}) - ({exactly})) / ln(10)) ELSE 0 END"
