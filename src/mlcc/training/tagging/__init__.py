"""The loop behind `mlcc.tag`: ask, refit, check and finish. See docs/method/tagging.md."""
