"""Run a saved query through Motor: python motor_query.py ARCHIVE_DIR"""

import asyncio
import sys

from motor.motor_asyncio import AsyncIOMotorClient

from archiver import Archive


async def main(folder):
    archive = Archive(folder)
    database = AsyncIOMotorClient(archive.uri()).get_default_database()
    async for row in database.all_posts.aggregate(archive.pipeline("hashtags", where="-is:retweet", limit=5)):
        print(row["hashtag"], row["posts"])


asyncio.run(main(sys.argv[1]))
