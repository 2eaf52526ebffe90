#!/bin/sh
# Search X, keep the posts in MongoDB, and ask a question in mongosh.
# Needs X_BEARER_TOKEN and mongosh. Usage: sh run.sh '#rain lang:en'
set -eu

archive collect search "${1:?give a search}" --max-posts 100

# `posts` has the same fields for every source. `tweets` has X's own JSON.
archive db shell --eval '
  db.posts.aggregate([{$sortByCount: "$author"}, {$limit: 10}])
    .forEach(row => print(`@${row._id} ${row.count}`))'
