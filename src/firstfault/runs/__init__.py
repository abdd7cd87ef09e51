"""A run's folder: its files, and how they are found again."""

REPORT, PAGE = "report.json", "report.html"
BESIDE = "firstfault-"
"""What goes before those names where a file that we didn't write has them."""
REPORT_NAMES = (REPORT, PAGE, BESIDE + REPORT, BESIDE + PAGE)
