"""One module for each cause, named for its id. CONTRIBUTING.md says how to add one."""
