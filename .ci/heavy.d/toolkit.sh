# QUT's coordination-network-toolkit, in an environment of its own.
ARCHIVE_TEST_TOOLKIT="$(.venv/bin/python -c '
import pathlib, sys
from benchmarks.toolkit import installed
print(installed(pathlib.Path(sys.argv[1])))' "$CI_TOOLS/toolkit" | tail -n 1)"
export ARCHIVE_TEST_TOOLKIT
