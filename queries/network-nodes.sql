/* {
  "description": "The nodes of `network`, with their followers, posts, weighted degrees, PageRank and community.",
  "analysis": "nodes",
  "remarks": [
    {"if": {"_author": null, "author_id": null}, "say": "No account's edge counts the {posts} with no known author."}
  ],
  "parameters_of": "network",
  "columns": {
    "id": "string",
    "label": "string",
    "handle": "string",
    "followers": "integer",
    "posts": "integer",
    "weighted_in_degree": "integer",
    "weighted_out_degree": "integer",
    "weighted_degree": "integer",
    "pagerank": "float",
    "community": "integer"
  }
} */
SELECT
    id, label, handle, followers, posts,
    weighted_in_degree::BIGINT AS weighted_in_degree, weighted_out_degree::BIGINT AS weighted_out_degree,
    weighted_degree::BIGINT AS weighted_degree, pagerank, community
FROM nodes
ORDER BY pagerank DESC, id
