/* {
  "description": "How many posts have each value of each label, from any coder or from one.",
  "parameters": {
    "label": {"type": "string", "default": null, "names": "label", "description": "Only this label."},
    "coder": {"type": "string", "default": null, "names": "coder", "description": "Only what this coder gave."}
  }
} */
WITH codings AS (
  SELECT _id, parts[1] AS label, nullif(parts[2], '') AS value, parts[3] AS coder
  FROM (SELECT _id, string_split(unnest(_codings), chr(9)) AS parts FROM _posts)
)
SELECT label, value, count(DISTINCT _id) AS posts, count(DISTINCT coder) AS coders
FROM codings
WHERE ($label IS NULL OR lower(label) = lower($label)) AND ($coder IS NULL OR coder = $coder)
GROUP BY label, value
ORDER BY label, posts DESC, value
