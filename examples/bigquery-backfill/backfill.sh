#!/bin/sh
# Run the job as on each of these mornings, for the day before. A day that is complete is not paid for again.
# Usage: sh backfill.sh 2024-03-02 2024-03-03
set -eu

for morning in "$@"; do
    archive --dir "$(dirname "$0")" run daily --at "$morning" --verbose
done
