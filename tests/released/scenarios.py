"""The jobs that produced the release fixtures, shared by `create_fixtures` and the tests."""

import json

import kge
from tests.helpers import SAMPLE

DEMO_JOB = {"to": "de,ru,ja,ko,el", "config": "offline"}
FULL_JOB = {
    "to": "de,fr,ru,ja,ko,en-gb,sr-el,zh-hant",
    "config": "offline",
    "fields": "labels,aliases,descriptions",
    "audit": True,
    "min_confidence": 0.1,
}

# The URL is part of a cache key, so it is fixed, and `http_proxy` routes it to a fake server.
SERVICE_URL = "http://127.0.0.1:8000"
_LIMITS = {"per_minute": 1e6, "attempts": 1}
_LLM = {"type": "llm", "base_url": f"{SERVICE_URL}/v1", "model": "test", **_LIMITS}
CACHED_SOURCES = {
    "t5": {"type": "translation", "model": "google-t5/t5-small", "device": "cpu"},
    "llm": _LLM,
    "paper-llm": _LLM | {"prompt": "paper"},
    "search": {"type": "search", "url": f"{SERVICE_URL}/brave", **_LIMITS},
    "witness": {"type": "witness", "engine": "brave", "url": f"{SERVICE_URL}/brave", **_LIMITS},
}


def get_service_environment(server):
    return {"http_proxy": server.url, "no_proxy": "huggingface.co", "BRAVE_API_KEY": "test"}


def run_cached_job(run_directory):
    config = {"extends": "offline", "sources": CACHED_SOURCES, "asking": {"everyone": True}}
    return kge.enhance(SAMPLE, "de", config=config, limit=4, run=run_directory)


def run_learned_job(model_directory, run_directory):
    settings = {"sources": {"learned": {"model": str(model_directory)}}}
    job = {"config": "offline", "settings": settings, "min_confidence": 0}
    return kge.enhance(SAMPLE, "uk", run=run_directory, **job)


def get_calibrated_job(calibration_file):
    settings = {"ranking": {"calibration": str(calibration_file), "min_confidence": 0}}
    return {"to": "es,it", "config": "offline", "settings": settings, "min_confidence": 0}


def read_sample():
    return [json.loads(line) for line in SAMPLE.read_text(encoding="utf-8").splitlines()]
