"""Which stored names are one ISP or one hosting network, and what to call each. docs/networks.md states the rule."""
