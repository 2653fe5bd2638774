"""The public results site. It reads only what the operator has published."""
