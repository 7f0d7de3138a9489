"""`python -m faultscene`, for when pip's scripts are not on the PATH."""

import sys

from .command import become

become(sys.argv[1:])
