"""The server and tools of a Pingless study."""
