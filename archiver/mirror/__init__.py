"""The mirror: `all_posts` by column, in Parquet files, for queries that read many posts.

MongoDB runs an aggregation on one core, a whole document at a time. The mirror is made from the database alone, is
brought up to date before each use, and may be deleted at any time.
"""
