"""`python -m crossgrain` is the `crossgrain` command."""

from crossgrain.cli import main

raise SystemExit(main())
