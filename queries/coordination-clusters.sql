/* {
  "description": "Each cluster of `coordination`: its accounts, their ages, what they shared and when.",
  "analysis": "coordination",
  "remarks": [
    {"if": {"$or": [{"_author": null, "author_id": null}, {"created_at": null}]}, "say": "This leaves out the {posts} with no known author or time."},
    {"say": "Coordination is not proof of bad faith."}
  ],
  "parameters_of": "coordination",
  "columns": {
    "cluster": "integer",
    "accounts": "integer",
    "posts": "integer",
    "surprise": "float",
    "first": "timestamp",
    "last": "timestamp",
    "median_age_days": "integer",
    "oldest_account": "timestamp",
    "newest_account": "timestamp",
    "handles": "list",
    "shared": "json",
    "text": "string"
  }
} */
WITH behind AS (
    SELECT cluster, id, created_at, text FROM posts JOIN (SELECT DISTINCT cluster, id FROM evidence) USING (id)
), spans AS (
    SELECT cluster, count(*) AS posts, min(created_at) AS first, max(created_at) AS last FROM behind GROUP BY cluster
), commonest AS (
    SELECT cluster, arg_min(text, (-copies, text)) AS text
    FROM (SELECT cluster, text, count(*) AS copies FROM behind GROUP BY cluster, text) GROUP BY cluster
), made AS (
    SELECT account, min(author_created_at) AS made_at FROM all_authored
    WHERE account IN (SELECT account FROM evidence) GROUP BY account
), people AS (
    SELECT
        cluster, count(*) AS accounts, list(coalesce(handle, account) ORDER BY lower(handle), account) AS handles,
        floor(median(epoch(first) - epoch(made_at)) / 86400)::BIGINT AS median_age_days,
        min(made_at) AS oldest_account, max(made_at) AS newest_account
    FROM named JOIN spans USING (cluster) JOIN made USING (account) GROUP BY cluster
), things AS (
    SELECT cluster, to_json(list(shared ORDER BY copies DESC, shared)[:5]) AS shared
    FROM (SELECT cluster, shared, count(DISTINCT id) AS copies FROM evidence GROUP BY cluster, shared) GROUP BY cluster
), strongest AS (
    SELECT cluster, max(surprise) AS surprise FROM edges GROUP BY cluster
)
SELECT
    cluster, accounts, posts, surprise, first, last, median_age_days, oldest_account, newest_account, handles, shared, text
FROM people JOIN spans USING (cluster) JOIN commonest USING (cluster) JOIN things USING (cluster)
JOIN strongest USING (cluster)
ORDER BY cluster
