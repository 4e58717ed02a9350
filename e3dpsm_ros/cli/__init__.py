"""The `e3dpsm` command: one module per subcommand."""
