"""Settings for turning stored votes into proposals. Changing them requires no source calls."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from kge.settings import Settings


class RankingSettings(Settings):
    # The sort key for competing labels.
    order: Literal["confidence", "agreement"] = "confidence"
    # The minimum agreement of an addition: ρ in the M-NTA paper.
    rho: PositiveInt = 1
    min_confidence: float = Field(0.5, ge=0, le=1)
    # Whether to fix a name that violates a rule before counting votes, rather than withhold it.
    repair: bool = True
    # The file for the weights from `kge calibrate`. By default it is in the cache directory.
    calibration: Path | None = None
    # Flag an existing name with less agreement than this, if at least `min_voters` gave a name.
    flag_below: PositiveInt = 1
    min_voters: PositiveInt = 3
    # Whether to also flag near misses, wrong scripts and other errors that the paper does not.
    audit_rules: bool = True
