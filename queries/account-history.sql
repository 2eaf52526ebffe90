/* {
  "description": "One account's profile over time: a row when it is first seen, and one for each change of handle, name, bio or followers.",
  "include": ["embedded"],
  "parameters": {
    "account": {"type": "string", "names": "author", "description": "A handle, past or present, an id, or a link to the profile."}
  },
  "remarks": [
    {
      "if": {"_author_seen_at": null},
      "say": "The files do not say when they captured {posts}. Those have no seen_at, and are in the order of their writing, which may not be the profile's."
    }
  ]
} */
WITH
-- A post that lacks a part of the profile changes nothing, so the last known value is carried on.
profiles AS (
    SELECT
        _author_seen_at AS seen_at,
        created_at AS posted_at,
        author_id,
        last(author IGNORE NULLS) OVER so_far AS author,
        last(author_name IGNORE NULLS) OVER so_far AS name,
        last(author_bio IGNORE NULLS) OVER so_far AS bio,
        last(author_followers IGNORE NULLS) OVER so_far AS followers,
        last(author_following IGNORE NULLS) OVER so_far AS following,
        _id AS post_id,
        row_number() OVER so_far AS position
    FROM _posts
    WINDOW so_far AS (
        PARTITION BY author_id ORDER BY coalesce(_author_seen_at, created_at) NULLS FIRST, length(_id), _id
        ROWS UNBOUNDED PRECEDING
    )
),
compared AS (
    SELECT
        *,
        list_filter(
            [
                CASE WHEN author IS DISTINCT FROM lag(author) OVER before THEN 'handle' END,
                CASE WHEN name IS DISTINCT FROM lag(name) OVER before THEN 'name' END,
                CASE WHEN bio IS DISTINCT FROM lag(bio) OVER before THEN 'bio' END,
                CASE WHEN followers IS DISTINCT FROM lag(followers) OVER before THEN 'followers' END
            ],
            lambda part: part IS NOT NULL
        ) AS differences
    FROM profiles
    WINDOW before AS (PARTITION BY author_id ORDER BY position)
)
SELECT
    seen_at,
    CASE WHEN position = 1 THEN [] ELSE differences END AS changed,
    author,
    name,
    followers,
    following,
    bio,
    posted_at,
    author_id,
    post_id
FROM compared
WHERE position = 1 OR len(differences) > 0
ORDER BY coalesce(seen_at, posted_at) NULLS FIRST, author_id, position
