"""The page on which people answer the questions of `mlcc review` and `mlcc tag`, and its server."""

from mlcc.errors import require_extra

require_extra("review", "flask", "soundfile")
