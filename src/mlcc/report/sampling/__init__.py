"""The wording and the page for checked samples and estimates."""
