"""The portable replication: one file that holds all it takes to run benchmarks/portable.toml offline."""
