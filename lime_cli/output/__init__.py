"""Results for people and for programs: console text, files, plots and the report."""
