"""The `pingless` command. Its modules import the rest only when they run, so that it starts quickly."""
