"""Construction of a job's ranker from its configuration and its stored calibration."""

import hashlib

import msgspec

from kge.config.schema import Config
from kge.pipeline.calibration_file import (
    get_calibration_path,
    has_outdated_calibration,
    load_calibrations,
)
from kge.ranking.audit.model import get_audit_model_fingerprint
from kge.ranking.confidence.estimator import Calibration, ConfidenceEstimator
from kge.ranking.confidence.model import get_shipped_model_fingerprint
from kge.ranking.ranker import Ranker
from kge.sources.registry import load_source_class


def create_ranker(config: Config) -> Ranker:
    estimator = create_estimator(config, load_calibrations(config)[0])
    return Ranker(config.ranking, config.requested_fields, estimator, audit=config.audit)


def create_estimator(config: Config, calibration: Calibration) -> ConfidenceEstimator:
    is_precalibrated = config.wikibase.has_wikidata_ids and all(
        load_source_class(settings.type).is_precalibrated(settings, config.to)
        for settings in config.sources.values()
    )
    return ConfidenceEstimator(
        calibration=calibration,
        trusted_sources=get_trusted_sources(config),
        is_precalibrated=is_precalibrated,
    )


def get_trusted_sources(config: Config) -> frozenset[str]:
    return frozenset(name for name, settings in config.sources.items() if settings.trusted)


def get_ranking_identity(config: Config) -> dict[str, object]:
    """Return the values whose change causes a stored run to be re-ranked."""
    encoded_weights = msgspec.json.encode(load_calibrations(config))
    return config.ranking.model_dump(mode="json") | {
        "model": get_shipped_model_fingerprint(),
        "audit_model": get_audit_model_fingerprint() if config.audit else None,
        "weights": hashlib.sha256(encoded_weights).hexdigest()[:16],
        "trusted": sorted(get_trusted_sources(config)),
    }


def describe_calibration(config: Config) -> str | None:
    """Return a message that names the calibration in use, or says that one no longer applies."""
    weights = load_calibrations(config)[0]
    fitted_languages = {language for by_language in weights.values() for language in by_language}
    if languages := [language for language in config.to if language in fitted_languages]:
        return f"Confidence in {', '.join(languages)} uses {get_calibration_path(config)}."
    if has_outdated_calibration(config):
        path = config.ranking.calibration or get_calibration_path(config).parent
        return (
            f"The calibration in {path} was fitted to an earlier confidence model and no longer "
            "applies, so this run does not use it. Run `kge calibrate` to fit a new one."
        )
    return None
