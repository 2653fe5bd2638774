"""The running server: its connections, its gRPC and HTTP sides, its monitoring and its upkeep."""
