"""`python -m faultscene`, for when pip's scripts are not on the PATH."""

import sys

from .command import become

try:
    become(sys.argv[1:])
except FileNotFoundError as error:
    sys.exit(str(error))
