"""What `import mlcc` offers."""
