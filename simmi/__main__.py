"""`python -m simmi`."""

import sys

from simmi.cli import main

sys.exit(main())
