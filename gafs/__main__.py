"""`python -m gafs`, which is the same as the `gafs` command."""

import sys

from gafs.cli import main

if __name__ == "__main__":
    sys.exit(main())
