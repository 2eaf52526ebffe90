/* {
  "description": "Krippendorff's alpha for each label, over the posts that two or more coders gave it to.",
  "parameters": {
    "label": {"type": "string", "default": null, "names": "label", "description": "Only this label."},
    "level": {
      "type": "string",
      "default": "nominal",
      "enum": ["nominal", "ordinal", "interval"],
      "description": "Whether values are categories, ranks or amounts. Ranks and amounts must be numbers."
    }
  }
} */
WITH codings AS (
  SELECT _id, parts[1] AS label, parts[2] AS value, parts[3] AS coder
  FROM (SELECT _id, string_split(unnest(_codings), chr(9)) AS parts FROM _posts)
  WHERE $label IS NULL OR lower(parts[1]) = lower($label)
),
-- A value that no second coder's can be set beside says nothing of agreement.
paired AS (
  SELECT *,
    CASE
      WHEN $level = 'nominal' THEN 0
      WHEN isfinite(TRY_CAST(value AS DOUBLE)) THEN TRY_CAST(value AS DOUBLE)
      ELSE error(format('The level {} needs numbers, and {} has the value "{}".', $level, label, value))
    END AS number
  FROM codings
  QUALIFY count(*) OVER (PARTITION BY label, _id) > 1
),
-- The ordinal distance between two values is the distance between their mean ranks.
placed AS (
  SELECT *,
    CASE
      WHEN $level = 'ordinal'
      THEN rank() OVER (PARTITION BY label ORDER BY number) + count(*) OVER (PARTITION BY label, number) / 2
      ELSE number
    END AS place,
    count(*) OVER (PARTITION BY label, _id, value) AS same_in_post,
    count(*) OVER (PARTITION BY label, value) AS same_in_all
  FROM paired
),
-- `distances` is the sum of the squared distances over all ordered pairs of values: within one post, then within all.
within_posts AS (
  SELECT label, count(*) AS n,
    CASE WHEN $level = 'nominal' THEN n * n - sum(same_in_post) ELSE 2 * n * n * var_pop(place) END AS distances
  FROM placed
  GROUP BY label, _id
),
observed AS (
  SELECT label, count(*) AS posts, sum(distances / (n - 1)) AS disagreement FROM within_posts GROUP BY label
),
expected AS (
  SELECT label, count(*) AS n, count(DISTINCT coder) AS coders,
    CASE WHEN $level = 'nominal' THEN n * n - sum(same_in_all) ELSE 2 * n * n * var_pop(place) END AS distances
  FROM placed
  GROUP BY label
),
given AS (SELECT label, count(DISTINCT coder) AS coders FROM codings GROUP BY label)
SELECT label,
  round(1 - disagreement / nullif(distances / (n - 1), 0), 6) AS alpha,
  coalesce(posts, 0) AS posts,
  coalesce(expected.coders, given.coders) AS coders
FROM given LEFT JOIN observed USING (label) LEFT JOIN expected USING (label)
ORDER BY label
