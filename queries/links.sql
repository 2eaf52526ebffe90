/* {
  "description": "Links as they were posted, with the destination and title that `archive fetch links` found.",
  "analysis": "links"
} */
WITH posted AS (
    SELECT url, count(*) AS posts FROM (SELECT unnest(urls) AS url FROM _posts) GROUP BY url
),
-- For each link, the last record that reached a page is used. If none did, the last record is.
found AS (
    FROM followed QUALIFY row_number() OVER (PARTITION BY address ORDER BY failure IS NULL DESC, "at" DESC, _id DESC) = 1
)
SELECT url, posts, destination, title, failure, "at"::TIMESTAMP AS fetched_at
FROM posted
LEFT JOIN found ON address = url
ORDER BY posts DESC, url
