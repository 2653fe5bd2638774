"""The PostgreSQL that Pingless installs, starts and stops by itself."""
