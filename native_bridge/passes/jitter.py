"""Where in its pixel each sample lies."""

from statistics import NormalDist

# Cycles' default filter, a Blackman-Harris window, is close to a Gaussian of this deviation.
_DEVIATION_PER_WIDTH = 0.278
_PLASTIC = 1.324717957244746  # its inverse powers step a 2D sequence that stays evenly spread


def sample_offset(sample: int, filter_width: float) -> tuple[float, float]:
    """Pixels from the centre, spread as the filter is, so that all samples weigh the same.

    The first is the centre, and the rest come in opposite pairs, so the picture does not drift.
    """
    if sample == 0:
        return 0.0, 0.0
    pair, sign = (sample + 1) // 2, 1 if sample % 2 else -1
    x, y = (NormalDist().inv_cdf((0.5 + pair / _PLASTIC**power) % 1) for power in (1, 2))
    scale = sign * filter_width * _DEVIATION_PER_WIDTH
    return x * scale, y * scale
