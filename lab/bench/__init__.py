"""The benchmark: Pingless's accuracy and cost, beside its peers."""
