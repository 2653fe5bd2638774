"""The ports of nginx.conf."""

WILLING = 8443
STRANGER = 993
PICKY = 5223
ONLY_1_2 = 1212
