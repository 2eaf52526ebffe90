#!/bin/sh
# Search X for some keywords, then write the posts as CSV, a word count, and a Hive table.
# Needs X_BEARER_TOKEN. Usage: sh run.sh rain flood
set -eu

archive collect search "$@" --max-posts 200
archive export posts posts.csv
archive export words words.csv --limit 100
archive export posts warehouse/posts --partition-by day

echo "To make the table, run: spark-sql -f warehouse/posts/_create_table.sql (or beeline -f)"
