"""False outbreaks a week from 20 healthy stations. Run it in the environment of tools/check."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.support.healthy_season import false_alerts_a_week

FARMS = ((1, 1, 100), (10, 1, 100), (1, 5, 60), (1, 9, 40), (1, 17, 25), (1, 33, 15), (2, 30, 10))

if __name__ == "__main__":
    print("Stations a block, leaves a station, weeks: with new leaves each week, with the same leaves")
    for farm in FARMS:
        print(farm, *(f"{false_alerts_a_week(*farm, replaced=replaced):.2f}" for replaced in (True, False)), flush=True)
