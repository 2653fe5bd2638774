"""The gRPC calls through which devices join, upload and leave."""
