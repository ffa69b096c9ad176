"""The subcommands of `assay`. Each imports what it needs when it runs, to start quickly."""
