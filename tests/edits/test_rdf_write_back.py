"""RDF comes back with only the new terms. rdflib checks it, as an independent parser."""

import gzip
from pathlib import Path

import pytest
import rdflib
from rdflib.compare import isomorphic
from rdflib.namespace import RDFS, SKOS

import kge
from kge.errors import ExportError
from tests.run_helpers import (
    accept_proposals,
    create_run,
    make_addition,
    make_flag,
    replace_proposals,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:rdflib")

EX = rdflib.Namespace("http://example.org/")
SCHEMA = rdflib.Namespace("https://schema.org/")
THESAURUS = """\
# Maintained by hand.
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix ex: <http://example.org/> .
ex:soil a skos:Concept ; skos:prefLabel "soil"@en ; skos:notation "007" ;
    ex:source [ ex:page 12 ] .
ex:clay skos:prefLabel "clay"@en, "Ton (Erde)"@de-DE ; skos:altLabel "Ton"@de-DE ;
    skos:broader ex:soil .
ex:sand skos:prefLabel "sand"@en ; skos:hiddenLabel "Sand"@de-DE .
ex:Tool rdfs:label "tool"@en .
ex:spade <https://schema.org/name> "spade"@en ."""
TEXT_WITH_SYNTAX = 'Erde "." } ; <b>&amp; \\u0022'
ADDITIONS = [
    make_addition(str(EX.soil), "Boden"),
    make_addition(str(EX.soil), "Boden", "alias"),
    make_addition(str(EX.soil), TEXT_WITH_SYNTAX, "alias"),
    make_addition(str(EX.soil), "тло", language="sr-ec"),
    make_addition(str(EX.sand), "Sand"),
    make_addition(str(EX.Tool), "Werkzeug"),
    make_addition(str(EX.spade), "Spaten"),
    make_addition(str(EX.spade), "Gartengerät", "description"),
]
ADDED_TRIPLES = {
    (EX.soil, SKOS.prefLabel, rdflib.Literal("Boden", "de-de")),
    (EX.soil, SKOS.altLabel, rdflib.Literal(TEXT_WITH_SYNTAX, "de-de")),
    (EX.soil, SKOS.prefLabel, rdflib.Literal("тло", "sr-cyrl")),
    (EX.Tool, RDFS.label, rdflib.Literal("Werkzeug", "de-de")),
    (EX.spade, SCHEMA.name, rdflib.Literal("Spaten", "de-de")),
    (EX.spade, SCHEMA.description, rdflib.Literal("Gartengerät", "de-de")),
}
CORRECTION = make_flag(str(EX.clay), "Ton (Erde)", "Ton")
FORMATS_BY_SUFFIX = {"ttl": "turtle", "nt": "nt", "rdf": "xml", "jsonld": "json-ld"}


def parse_graph(data, format="turtle"):
    graph = rdflib.Graph()
    for subject, predicate, value in rdflib.Graph().parse(data=data, format=format):
        if isinstance(value, rdflib.Literal) and value.language:
            value = rdflib.Literal(str(value), value.language.lower())
        graph.add((subject, predicate, value))
    return graph


def create_expected_graph(is_corrected):
    graph = parse_graph(THESAURUS)
    for triple in ADDED_TRIPLES:
        graph.add(triple)
    if is_corrected:
        graph.remove((EX.clay, SKOS.altLabel, None))
        graph.remove((EX.clay, SKOS.prefLabel, rdflib.Literal("Ton (Erde)", "de-de")))
        graph.add((EX.clay, SKOS.prefLabel, rdflib.Literal("Ton", "de-de")))
    return graph


def export_text(run, format, output):
    result = kge.export(run, format, output, allow_uncalibrated=True)
    return Path(output).read_text(), result


@pytest.mark.parametrize(("suffix", "format"), FORMATS_BY_SUFFIX.items())
def test_round_trip_adds_only_the_new_terms(suffix, format):
    original = THESAURUS if suffix == "ttl" else parse_graph(THESAURUS).serialize(format=format)
    Path(f"in.{suffix}").write_text(original)
    run = create_run(f"in.{suffix}", [*ADDITIONS, CORRECTION], to="de,sr-ec")
    text, result = export_text(run, "input", f"out.{suffix}")
    assert isomorphic(parse_graph(text, format), create_expected_graph(is_corrected=False))
    assert result.dropped == {"already there": 1, "already another SKOS label of the concept": 1}
    assert text.startswith(original) or suffix in {"rdf", "jsonld"}
    replace_proposals(run, [], f"in.{suffix}")
    text, _ = export_text(run, "input", f"out.{suffix}")
    assert isomorphic(parse_graph(text, format), parse_graph(THESAURUS))
    replace_proposals(run, [*ADDITIONS, CORRECTION], f"in.{suffix}")
    accept_proposals(run, CORRECTION)
    text, _ = export_text(run, "input", f"out.{suffix}")
    assert isomorphic(parse_graph(text, format), create_expected_graph(is_corrected=True))


def test_changes_are_exported_alone_as_triples_and_as_an_update():
    Path("in.ttl").write_text(THESAURUS)
    run = create_run("in.ttl", [*ADDITIONS, CORRECTION], to="de,sr-ec")
    accept_proposals(run, CORRECTION)
    text, result = export_text(run, "triples", "out.nt")
    # rdflib's N-Triples parser misreads an escaped backslash before "u".
    assert set(parse_graph(text)) == ADDED_TRIPLES
    assert result.dropped["a correction, which needs --format input or sparql-update"] == 1
    graph = parse_graph(THESAURUS)
    graph.update(export_text(run, "sparql-update", "out.ru")[0])
    assert isomorphic(graph, create_expected_graph(is_corrected=True))


def test_new_quad_goes_to_the_graph_of_its_subject():
    quad = f'<{EX.soil}> <{SKOS.prefLabel}> "soil"@en <{EX.graph}> .\n'
    Path("in.nq.gz").write_bytes(gzip.compress(quad.encode()))
    run = create_run("in.nq.gz", ADDITIONS[:1])
    kge.export(run, "input", "out.nq.gz", min_confidence=0)
    dataset = rdflib.Dataset().parse(
        data=gzip.decompress(Path("out.nq.gz").read_bytes()), format="nquads"
    )
    assert set(dataset.quads()) == {
        (EX.soil, SKOS.prefLabel, rdflib.Literal(text, code), EX.graph)
        for text, code in [("soil", "en"), ("Boden", "de")]
    }


def test_json_ld_node_keeps_its_context():
    Path("in.json").write_text(
        '{"@context": {"@vocab": "https://schema.org/", "@language": "en"},'
        f'"@id": "{EX.spade}", "name": "spade"}}'
    )
    text, _ = export_text(create_run("in.json", ADDITIONS[6:7]), "input", "out.json")
    assert sorted(map(str, parse_graph(text, "json-ld").objects())) == ["Spaten", "spade"]


def test_relative_iris_stay_relative():
    Path("in.ttl").write_text(f'<#soil> <{SKOS.prefLabel}> "soil"@en .')
    run = create_run("in.ttl", [make_addition("#soil", "Boden")])
    text, _ = export_text(run, "input", "out.ttl")
    assert text.endswith(f'\n<#soil> <{SKOS.prefLabel}> "Boden"@de .\n')
    with pytest.raises(ExportError, match="relative IRIs"):
        export_text(run, "triples", "out.nt")


def test_only_wikidata_rdf_is_exported_as_a_batch_and_never_uncalibrated():
    Path("in.nt").write_text(f'<http://www.wikidata.org/entity/Q1> <{RDFS.label}> "Munich"@en .')
    run = create_run("in.nt", [make_addition("Q1", "München")])
    kge.export(run, "quickstatements", "out.qs", min_confidence=0, recheck=False)
    assert Path("out.qs").read_text().startswith('Q1\tLde\t"München"')
    assert f'entity/Q1> <{RDFS.label}> "München"@de' in export_text(run, "triples", "out.nt")[0]
    with pytest.raises(ExportError, match="does not apply to a Wikidata batch"):
        export_text(run, "quickstatements", "out.qs")
    Path("in.ttl").write_text(THESAURUS)
    with pytest.raises(ExportError, match="Use --format input"):
        export_text(create_run("in.ttl", ADDITIONS[:1], run="private"), "quickstatements", "out.qs")
