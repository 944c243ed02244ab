from collections import Counter
from pathlib import Path

import pytest

import kge
from kge.config.loading import list_presets, load_config
from kge.errors import ConfigError

OFFLINE_TYPES = [
    "sitelink",
    "native-name",
    "variant",
    "consensus",
    "learned",
    "spelling",
    "statements",
]
GPU_TYPES = [*OFFLINE_TYPES, "translation", "llm", "witness", "similarity"]


def test_presets_define_documented_source_types():
    types_by_preset = {
        preset: Counter(settings.type for settings in load_config(preset).sources.values())
        for preset in list_presets()
    }
    assert types_by_preset == {
        "offline": Counter(OFFLINE_TYPES),
        "laptop": Counter([*OFFLINE_TYPES, "translation"]),
        "gpu": Counter(GPU_TYPES),
        "open": Counter(GPU_TYPES),
        "paper": Counter(["translation", "search", "llm", "similarity"]),
    }


def test_open_preset_uses_madlad_instead_of_nllb():
    sources = load_config("open").sources
    assert "nllb" not in sources
    assert "madlad400" in sources["madlad"].model


def test_paper_preset_uses_published_parameters():
    config = load_config("paper")
    ranking = config.ranking
    assert (ranking.order, ranking.rho, ranking.min_confidence) == ("agreement", 2, 0)
    assert (config.fields, config.audit) == (("aliases", "labels"), True)
    assert len(config.sources["nllb"].origins) == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[ranking]\nrho = 0", "ranking.rho: .*greater than 0"),
        ("feilds = ['labels']", r"feilds: unknown key \(did you mean fields"),
        ("[sources.nllb]\nbeem_size = 2", r"sources.nllb.beem_size: .*beam_size"),
        ("[sources.nllb]\nfrom = ['en', 'jp']", r"sources.nllb.from: .*ja \(Japanese"),
        ("[sources.x]\ntype = 'nope'", "sources.x.type: unknown source type"),
        ("fields = ['lables']", "fields: expected 'labels', 'aliases' or 'descriptions'$"),
        ("budget.cost = -1", 'budget.cost: expected a count, amount or "unlimited", got -1$'),
        ("rho 2", "line 2"),
    ],
)
def test_validation_error_names_file_and_key(text, message):
    Path("custom.toml").write_text(f"extends = 'laptop'\n{text}")
    with pytest.raises(ConfigError, match=f"custom.toml.*{message}"):
        load_config("custom.toml")


def test_file_without_sources_suggests_extending_preset():
    Path("custom.toml").write_text("ranking.rho = 2")
    with pytest.raises(ConfigError, match='custom.toml defines no sources.*extends = "laptop"'):
        load_config("custom.toml")


def test_invalid_override_error_does_not_name_preset():
    with pytest.raises(ConfigError, match="^configuration: to: 'xx' is not"):
        load_config("offline", {"to": "de,xx"})


def test_file_extends_preset_and_resolves_paths_against_its_directory(tmp_path):
    (tmp_path / "settings" / "prompts").mkdir(parents=True)
    path = tmp_path / "settings" / "custom.toml"
    path.write_text(
        "extends = 'laptop'\nprompts = 'prompts'\n"
        "sources.consensus = false\nsources.nllb.beam_size = 2"
    )
    config = load_config(path)
    assert config.prompts == tmp_path / "settings" / "prompts"
    assert "consensus" not in config.sources
    assert (config.sources["nllb"].beam_size, config.sources["nllb"].type) == (2, "translation")


def test_circular_extends_is_rejected():
    Path("a.toml").write_text("extends = 'a.toml'")
    with pytest.raises(ConfigError, match="circular"):
        load_config("a.toml")


def test_source_path_is_resolved_only_if_it_exists(tmp_path):
    (tmp_path / "settings" / "model").mkdir(parents=True)
    path = tmp_path / "settings" / "custom.toml"
    path.write_text("extends = 'laptop'\n[sources.nllb]\nmodel = 'model'\ntokenizer = 'hub/id'")
    settings = load_config(path).sources["nllb"]
    assert (settings.model, settings.tokenizer) == (str(path.with_name("model")), "hub/id")


def test_spelling_source_inherits_learned_model_unless_overridden(tmp_path):
    override = {"sources": {"learned": {"model": tmp_path}}}
    assert load_config("offline", override).sources["spelling"].model == tmp_path
    config = load_config("offline", override, {"sources": {"spelling": {"model": "cache"}}})
    assert config.sources["spelling"].model == Path("cache")


@pytest.mark.parametrize("option", [{"workers": 2}, {"ray": "127.0.0.1:1"}])
@pytest.mark.parametrize("function_name", ["read", "coverage", "doctor", "evaluate_hidden"])
def test_functions_without_workers_reject_worker_options(function_name, option):
    arguments = {"read": ([],), "doctor": ("de",)}.get(function_name, ([], "de"))
    with pytest.raises(TypeError, match=f"Unsupported option: {next(iter(option))}"):
        getattr(kge, function_name)(*arguments, config="offline", **option)


@pytest.mark.parametrize(
    ("sources", "expected_keys"),
    [
        ({"llm": {"model": "m"}}, "sources.llm.input_price, sources.llm.output_price "),
        ({"llm": {"model": "m", "input_price": 1}}, "sources.llm.output_price "),
        ({"llm": {"model": "m"}, "search": {"price": 5}}, "sources.llm.input_price"),
        ({"search": {}, "witness": {}}, "sources.search.price "),
    ],
)
def test_cost_limit_without_prices_is_refused(sources, expected_keys):
    with pytest.raises(ConfigError, match=f"without prices. Set {expected_keys}"):
        load_config({"sources": sources, "budget": {"cost": 5}})


def test_cost_limit_accepts_a_source_that_is_declared_free():
    sources = {"llm": {"model": "m", "input_price": 0, "output_price": 0}}
    assert load_config({"sources": sources, "budget": {"cost": 5}}).budget.cost == 5
