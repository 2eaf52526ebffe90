# Compose's own program, which checks a file without a Docker engine.
export ARCHIVE_TEST_COMPOSE="$CI_TOOLS/compose"
if [ ! -x "$ARCHIVE_TEST_COMPOSE/bin/docker-compose" ]; then
  micromamba create -q -y -p "$ARCHIVE_TEST_COMPOSE" -c conda-forge docker-compose
fi
