"""The steps that the workflow and the command line run."""
