"""`python -m gafs.run`, which is the same as `gafs run`."""

import sys

from gafs.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
