/* {
  "description": "Everyone who wrote or was retweeted in the posts, with their profile as last seen there and every handle that they have used.",
  "remarks": [{"if": {"_author": null, "author_id": null}, "say": "No row counts the {posts} with no known author."}]
} */
WITH
-- Each id and handle that a post shows together. It is read twice, each time for only the accounts in question.
named AS NOT MATERIALIZED (
    FROM (
        SELECT author_id AS id, _author AS handle, created_at FROM _all_posts
        UNION ALL
        SELECT _retweet_of_author_id, lower(retweet_of_author), created_at FROM _all_posts WHERE kind = 'retweet'
    )
    WHERE id IS NOT NULL AND handle IS NOT NULL
),
retweets AS (
    SELECT
        retweet_of_id,
        _retweet_of_author_id AS id,
        retweet_of_author AS author,
        count(*) AS retweeted,
        min(created_at) AS first_seen,
        max(created_at) AS last_seen
    FROM _posts
    WHERE kind = 'retweet'
    GROUP BY ALL
),
-- A post that has only a handle belongs to the account with that handle, unless several have had it.
owners AS (
    SELECT handle, min(id) AS id
    FROM named
    WHERE handle IN (
        SELECT _author FROM _all_posts WHERE author_id IS NULL
        UNION
        SELECT lower(author) FROM retweets WHERE id IS NULL
    )
    GROUP BY handle
    HAVING min(id) = max(id)
),
appearances AS (
    SELECT
        author_id AS id, author, 1 AS posts, 0 AS retweeted, created_at AS first_seen, created_at AS last_seen,
        coalesce(_author_seen_at, created_at) AS seen_at, _id AS post_id,
        author_name, author_bio, author_location, author_url, author_created_at, author_followers, author_following,
        author_verified
    FROM _posts
    UNION ALL
    -- A retweeted account's profile is on the original, which need not pass the filter itself.
    SELECT
        coalesce(original.author_id, retweets.id), coalesce(original.author, retweets.author), 0, retweeted,
        first_seen, last_seen, coalesce(_author_seen_at, last_seen), retweets.retweet_of_id,
        author_name, author_bio, author_location, author_url, author_created_at, author_followers, author_following,
        author_verified
    FROM retweets
    LEFT JOIN _all_posts AS original ON original._id = retweets.retweet_of_id
),
keyed AS (
    SELECT
        appearances.*,
        coalesce(appearances.id, owners.id) AS account_id,
        -- Of posts that were captured together, the one with the greater id is taken as the later.
        coalesce(epoch_ms(seen_at), 0)::HUGEINT * 18446744073709551616 + coalesce(try_cast(post_id AS UBIGINT), hash(post_id))
            AS recency
    FROM appearances
    LEFT JOIN owners ON owners.handle = CASE WHEN appearances.id IS NULL THEN lower(author) END
    WHERE appearances.id IS NOT NULL OR author IS NOT NULL
),
accounts AS (
    SELECT
        account_id,
        CASE WHEN account_id IS NULL THEN lower(author) END AS only_handle,
        arg_max(author, recency) AS author,
        arg_max(author_name, recency) AS name,
        arg_max(author_bio, recency) AS bio,
        arg_max(author_location, recency) AS location,
        arg_max(author_url, recency) AS website,
        max(author_created_at) AS created_at,
        arg_max(author_followers, recency) AS followers,
        arg_max(author_following, recency) AS following,
        arg_max(author_verified, recency) AS verified,
        sum(posts) AS posts,
        sum(retweeted) AS retweeted,
        min(first_seen) AS first_seen,
        max(last_seen) AS last_seen
    FROM keyed
    GROUP BY 1, 2
),
handles AS (
    SELECT id, list(handle ORDER BY since, handle) AS handles
    FROM (SELECT id, handle, min(created_at) AS since FROM named WHERE id IN (SELECT account_id FROM accounts) GROUP BY ALL)
    GROUP BY id
)
SELECT
    account_id AS author_id,
    author,
    posts,
    retweeted,
    followers,
    following,
    name,
    bio,
    location,
    website,
    verified,
    coalesce(handles, list_filter([only_handle], lambda handle: handle IS NOT NULL)) AS handles,
    created_at,
    first_seen,
    last_seen
FROM accounts
LEFT JOIN handles ON handles.id = account_id
ORDER BY posts + retweeted DESC, coalesce(account_id, only_handle), account_id
