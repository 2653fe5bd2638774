"""Diagnoses a few plain studies of some kinds, and prints each that comes out wrong."""

import argparse

from bench.server.calibration.decoys import DECOYS
from bench.server.calibration.trials import KINDS, trial
from bench.server.calibration.troubles import TROUBLES

_GROUPS = {"troubles": list(TROUBLES), "decoys": list(DECOYS)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.server.calibration", description=__doc__)
    known = [*_GROUPS, *KINDS]
    parser.add_argument("kinds", nargs="+", choices=known, metavar="KIND", help=", ".join(known))
    parser.add_argument("--seeds", type=int, default=3, help="how many studies of each kind (default: 3)")
    parser.add_argument("--first", type=int, default=0, help="the first seed (default: 0)")
    arguments = parser.parse_args()
    for kind in (each for name in arguments.kinds for each in _GROUPS.get(name, [name])):
        right = 0
        for seed in range(arguments.first, arguments.first + arguments.seeds):
            complaints = trial(kind, seed).complaints()
            right += not complaints
            for line in complaints:
                print(f"  {kind}, seed {seed}: {line}")
        print(f"{kind}: {right} of {arguments.seeds} right", flush=True)


if __name__ == "__main__":
    main()
