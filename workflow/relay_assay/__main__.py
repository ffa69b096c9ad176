import sys

from relay_assay.cli import main

sys.exit(main())
