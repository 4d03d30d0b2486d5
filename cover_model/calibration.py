"""Setting the model's doubt and its error margins, on sites that it did not train on."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from cover_model.points import Points
from greenup.core.classes import Classes
from greenup.core.margins import JOIN, ErrorMargins
from greenup.mapping.cover import CoverMapper
from greenup.models.card import Doubt
from greenup.runtime.base import Runtime
from greenup.runtime.cover import DRY, LEGEND, UNSURE

# What a point costs. A false plant can give a wrong pass; a missed one only a wrong fail.
FALSE_PLANT, MISSED_PLANT, UNSURE_POINT = 3, 1, 0.4
CANDIDATES = [Doubt(least=a, most=b) for a in (0.2, 0.3, 0.4, 0.5) for b in (0.5, 0.6, 0.7, 0.8)]
LEAST_MARGIN = 0.02  # a hundred points cannot show a smaller error


def cost(truth: Classes, mapped: Classes) -> float:
    is_plant, as_plant, unsure = truth <= DRY, mapped <= DRY, mapped == UNSURE
    costs = (
        FALSE_PLANT * (as_plant & ~is_plant)
        + MISSED_PLANT * (is_plant & ~as_plant & ~unsure)
        + UNSURE_POINT * unsure
    )
    return float(costs.mean())


def error_margins(sites: Sequence[tuple[Classes, Classes]]) -> ErrorMargins:
    """From each site's true and mapped classes at its points. One worst site is left out."""
    overstated = {}
    for size in range(1, UNSURE):
        for ids in combinations(range(UNSURE), size):
            errors = [
                np.isin(mapped, ids).mean() - np.isin(truth, ids).mean() for truth, mapped in sites
            ]
            name = JOIN.join(LEGEND.names[index] for index in ids)
            overstated[name] = round(max(float(sorted(errors)[-2]), LEAST_MARGIN), 3)
    return ErrorMargins(sites=len(sites), overstated=overstated)


def calibrate(runtime: Runtime, sites: Sequence[Points]) -> tuple[Doubt, ErrorMargins]:
    """Each site counts the same, however many of its points could be told."""
    tried = {
        doubt: [(site.truth, site.mapped(CoverMapper(runtime, doubt)).at_points) for site in sites]
        for doubt in CANDIDATES
    }
    best = min(tried, key=lambda doubt: sum(cost(*site) for site in tried[doubt]))
    return best, error_margins(tried[best])
