"""Every older stored format, turned into today's as it is opened. Nothing else knows of old versions."""
