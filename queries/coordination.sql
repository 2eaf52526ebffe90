/* {
  "description": "Edges between accounts that share the same things at the same times, the most surprising first.",
  "analysis": "coordination",
  "remarks": [
    {"if": {"$or": [{"_author": null, "author_id": null}, {"created_at": null}]}, "say": "This leaves out the {posts} with no known author or time."},
    {"say": "A pair can have a row each way: the weight counts the source's posts that match one of the target's, whoever posted first."},
    {"say": "Chance can explain an edge that has no cluster. Coordination is not proof of bad faith."}
  ],
  "parameters": {
    "kind": {
      "type": "string",
      "enum": ["retweet", "link", "text", "reply", "similar-text", "hashtags", "any"],
      "default": "retweet",
      "description": "What two posts must share."
    },
    "window": {"type": "float", "default": 60, "minimum": 0, "maximum": 1000000000, "description": "Within how many seconds."},
    "min_weight": {"type": "integer", "default": 2, "minimum": 1, "description": "The fewest matching posts for an edge."},
    "similarity": {"type": "float", "default": 0.8, "minimum": 0.5, "maximum": 1, "description": "For similar-text."}
  },
  "columns": {
    "source": "string",
    "target": "string",
    "weight": "integer",
    "expected": "float",
    "surprise": "float",
    "cluster": "integer",
    "source_label": "string",
    "target_label": "string",
    "first": "timestamp",
    "last": "timestamp"
  }
} */
FROM edges ORDER BY surprise DESC, weight DESC, source, target
