"""One rule for a blink, whether the tracker reported lost samples or fell silent."""

from earsight_models.kernel import kernel

SHORTEST_BLINK_MS = 75.0


@kernel
def longest_interval_ms(period_ms: float) -> float:
    """Two positions further apart in time than this have a blink between them."""
    return max(SHORTEST_BLINK_MS, 2.5 * period_ms)
