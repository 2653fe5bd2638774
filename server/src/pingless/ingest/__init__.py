"""The gRPC service through which devices join, upload and leave."""
