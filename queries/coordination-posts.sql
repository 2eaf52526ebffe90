/* {
  "description": "The posts behind a cluster of `coordination`, or behind all of them.",
  "analysis": "coordination",
  "remarks": [
    {"if": {"$or": [{"_author": null, "author_id": null}, {"created_at": null}]}, "say": "This leaves out the {posts} with no known author or time."},
    {"say": "Coordination is not proof of bad faith."}
  ],
  "parameters_of": "coordination",
  "parameters": {
    "cluster": {"type": "integer", "default": null, "minimum": 1, "description": "Its number, with the same filter and parameters."}
  },
  "columns": {
    "cluster": "integer",
    "id": "string",
    "created_at": "timestamp",
    "author_id": "string",
    "author": "string",
    "kind": "string",
    "retweet_of_id": "string",
    "matched_by": "list",
    "shared": "json",
    "text": "string",
    "url": "string"
  }
} */
WITH reasons AS (
    SELECT cluster, id, list_sort(list(DISTINCT matched_by)) AS matched_by, to_json(list_sort(list(DISTINCT shared))) AS shared
    FROM evidence GROUP BY cluster, id
)
SELECT cluster, id, created_at, author_id, author, kind, retweet_of_id, matched_by, shared, text, url
FROM reasons JOIN posts USING (id)
ORDER BY cluster, created_at, id
