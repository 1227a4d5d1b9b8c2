"""Chooses how coarse drafts are, so that a slow device stays interactive. No bpy here."""

from collections import deque
from collections.abc import Mapping

DIVISORS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0)  # of the width and the height
_FIXED_STAGES = ("upload", "build", "cull")  # fewer pixels save little
# They save only by way of coarser levels of detail.
_DETAIL_STAGES = ("software", "points", "project splats", "sort splats", "bin splats", "redraw")
_FINER_SHARE = 0.7  # of the budget, that a finer size must fit, or sizes would take turns


class DraftSize:
    def __init__(self, budget_ms: float) -> None:
        self._budget_ms = budget_ms
        self._costs: deque[tuple[float, float]] = deque(maxlen=2)
        self.divisor = DIVISORS[0]

    def learn(self, stage_ms: Mapping[str, float], has_levels: bool = False) -> None:
        """From a draft that was drawn at the present divisor."""
        stages = _FIXED_STAGES if has_levels else _FIXED_STAGES + _DETAIL_STAGES
        fixed = sum(ms for stage, ms in stage_ms.items() if stage.startswith(stages))
        self._costs.append(((sum(stage_ms.values()) - fixed) * self.divisor**2, fixed))
        full_size, fixed = min(self._costs)  # one slow draft may only have compiled a shader
        # Where geometry alone is over the budget, a blurred picture would be little quicker.
        room = max(self._budget_ms - fixed, fixed / 2)

        def fits(divisor: float) -> bool:
            return full_size / divisor**2 <= room * (_FINER_SHARE if divisor < self.divisor else 1)

        self.divisor = next(filter(fits, DIVISORS), DIVISORS[-1])
