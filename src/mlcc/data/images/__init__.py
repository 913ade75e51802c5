"""Image files: finding them from ids, and decoding them."""
