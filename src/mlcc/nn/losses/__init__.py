"""One file a method. `mlcc.nn.methods` holds their table."""
