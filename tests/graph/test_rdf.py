import json
import sysconfig
import urllib.request
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib import Literal

import kge
from kge.errors import InputError
from kge.languages.text import normalize_text
from kge.terms import Entity
from tests.fakes import get_chat_requests, make_completion, make_llm_settings
from tests.run_helpers import enhance_offline
from tests.servers import find_free_port, run_server

PREFIXES = """\
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix schema: <http://schema.org/> .
@prefix wd: <http://www.wikidata.org/entity/> .
@prefix wdt: <http://www.wikidata.org/prop/direct/> .
@prefix : <urn:x:> .
"""
LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"
XML = """\
<?xml version="1.0"?>{}
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"
         xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#">
<rdf:Description rdf:about="{}"><rdfs:label xml:lang="de">{}</rdfs:label></rdf:Description>
</rdf:RDF>"""


def read_text(text, name="in.ttl", encoding="utf-8", **options):
    Path(name).write_text(text, encoding)
    return list(kge.read(name, **options))


def test_terms_and_context_are_collected_from_anywhere_in_the_graph():
    *notices, soil, clay, ada = read_text(
        PREFIXES
        + """
        :soil skos:prefLabel "soil"@en ; a skos:Concept .
        :clay rdfs:label "clay soil"@en, "Ton"@de-DE, "x"@qqq, "untagged" ; a :SoilType .
        :clay skos:prefLabel "clay"@en ; skos:altLabel "loam"@en ; skos:broader :soil ;
            rdfs:comment "note"@en ; skos:definition "fine soil"@en .
        :ada schema:name "Ada"@en ; a schema:Person .
        [] rdfs:label "anonymous"@en ."""
    )
    assert [notice.kind for notice in notices] == ["unknown language", "no language", "blank node"]
    assert soil == Entity("urn:x:soil", {"en": "soil"})
    assert clay == Entity(
        "urn:x:clay",
        {"en": "clay", "de": "Ton"},
        {"en": "fine soil"},
        {"en": ("loam", "clay soil")},
        classes=("urn:x:soil", "urn:x:SoilType"),
    )
    assert ada.is_human


def test_types_and_broader_concepts_reach_the_prompt(serve):
    server = serve(lambda request: make_completion({"label": {"de": None}}))
    Path("in.ttl").write_text(
        PREFIXES + ':a skos:prefLabel "bit"@en ; skos:broader :b ; a :PowerTool .'
        ':b skos:prefLabel "drill"@en, "Bohrer"@de .'
    )
    kge.enhance("in.ttl", "de", config={"sources": {"llm": make_llm_settings(server)}})
    prompts = [request["messages"][-1]["content"] for request in get_chat_requests(server)]
    (prompt,) = (prompt for prompt in prompts if '"bit"' in prompt)
    assert "drill" in prompt
    assert "power tool" in prompt


def test_other_predicates_and_untagged_literals_are_read_by_setting():
    text = '<urn:a> <http://purl.org/dc/terms/title> "Soil" .'
    with pytest.raises(InputError, match="none of its 1 triples .*input.predicates.label"):
        read_text(text)
    predicates = {"input": {"predicates": {"label": "dct:title"}}}
    with pytest.raises(InputError, match="no entity.*--input-language"):
        read_text(text, settings=predicates)
    assert read_text(text, settings=predicates, input_language="en") == [
        Entity("urn:a", {"en": "Soil"})
    ]


def test_files_for_each_language_form_one_graph():
    Path("en.nt").write_text(f'<urn:a> {LABEL} "soil"@en .')
    Path("de.rdf").write_text(XML.format("", "urn:a", "Boden"))
    assert list(kge.read(["en.nt", "de.rdf"])) == [Entity("urn:a", {"en": "soil", "de": "Boden"})]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        f'# Comment\n<urn:a> {LABEL} "Köln"@de .',
        f'<urn:a> {LABEL} "Köln"@de <urn:graph> .',
        PREFIXES + '<urn:a> rdfs:label "Köln"@de .',
        XML.format('<!DOCTYPE rdf:RDF [<!ENTITY ns "urn:">]>', "&ns;a", "Köln"),
        '{"@context": ["https://schema.org", {"@language": "de"}], "id": "urn:a", "name": "Köln"}',
    ],
    ids=["nt", "nq", "ttl", "xml", "jsonld"],
)
def test_syntax_is_detected_from_the_content(text, encoding):
    assert read_text(text, "in", encoding) == [Entity("urn:a", {"de": "Köln"})]


@settings(max_examples=40)
@given(st.text(min_size=1).filter(normalize_text))
def test_any_literal_is_read(text):
    (entity,) = read_text(f"<urn:a> {LABEL} {Literal(text, 'en').n3()} .")
    assert entity.labels == {"en": normalize_text(text)}


def test_wikidata_rdf_has_ids_statements_and_sitelinks():
    text = (
        PREFIXES
        + """wd:Q42 rdfs:label "Adams"@en ; schema:name "Adams"@en ; wdt:P31 wd:Q5 ;
            wdt:P21 wd:Q6581097 ;
            wdt:P569 "1952-03-11T00:00:00Z"^^<http://www.w3.org/2001/XMLSchema#dateTime> .
        <https://de.wikipedia.org/wiki/Douglas_Adams> schema:about wd:Q42 ;
            schema:name "Douglas Adams"@de ."""
    )
    (entity,) = read_text(text)
    assert (entity.id, entity.is_human, entity.gender, entity.born) == ("Q42", True, "male", 1952)
    assert (entity.sitelinks, entity.aliases) == ({"dewiki": "Douglas Adams"}, {})
    private_entities = read_text(text + ':own rdfs:label "own"@en .')
    assert private_entities[0].id == "http://www.wikidata.org/entity/Q42"


_ENTITY_BOMB = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("in.ttl", PREFIXES + ':a rdfs:label "open', "in.ttl:7: invalid Turtle"),
        ("in.nt", f'<urn:a> {LABEL} "a"@en .\n<urn:a b> {LABEL} "a"@en .', "in.nt:2: invalid"),
        ("in.nt", f'\n<urn:a> {LABEL} "Köln"@de .', "in.nt:2: not UTF-8.*--encoding"),
        ("in.rdf", XML.format("", "urn:a", "Köln"), "in.rdf:4: not UTF-8.*--encoding"),
        ("in.rdf", XML.format("", "urn:a", "<b>"), "in.rdf:4: invalid RDF/XML"),
        ("in.rdf", XML.format("", "urn:a b", "x"), "in.rdf:4: invalid RDF/XML"),
        ("in.jsonld", '{"@id": "urn:a",\n"x": }', "in.jsonld:2: invalid JSON"),
        ("in.jsonld", '{"@id":"urn:a","urn:b":' + "[" * 200 + "]" * 200 + "}", "100 levels"),
        ("in.ttl", "<urn:a> <urn:b> " + "<<( <urn:a> <urn:b> " * 5000, "100 levels"),
        (
            "in.rdf",
            XML.format(f'<!DOCTYPE x [<!ENTITY e0 "x">{_ENTITY_BOMB}]>', "urn:a", "&e9;"),
            "amplification",
        ),
    ],
    ids=range(10),
)
def test_invalid_rdf_raises_an_error_with_its_location(name, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text, name, "cp1252")


def test_rdf_causes_no_request_and_reads_no_other_file(serve):
    server = serve(lambda request: "")
    secret = Path("secret.txt")
    secret.write_text("secret")
    for text in (
        XML.format(
            f'<!DOCTYPE x [<!ENTITY e SYSTEM "{secret.resolve().as_uri()}">]>', "urn:a", "&e;"
        ),
        XML.format(f'<!DOCTYPE x [<!ENTITY e SYSTEM "{server.url}">]>', "urn:a", "&e;"),
        XML.format(f'<!DOCTYPE x SYSTEM "{server.url}">', "urn:a", "&e;"),
        json.dumps({"@context": server.url, "@id": "urn:a"}),
        json.dumps({"@context": {"@import": server.url}, "@id": "urn:a"}),
    ):
        with pytest.raises(InputError, match="not defined|remote context"):
            read_text(text, "in")
    assert not server.requests


def post(url, body, content_type):
    request = urllib.request.Request(url, body.encode(), {"Content-Type": content_type})
    with urllib.request.urlopen(request, timeout=30) as response:
        return response.read()


@pytest.fixture
def oxigraph_url():
    """A SPARQL server whose thesaurus is in a named graph."""
    program = Path(sysconfig.get_path("scripts"), "oxigraph")
    if not program.exists():
        pytest.skip("oxigraph is not installed")
    address = f"127.0.0.1:{find_free_port()}"
    with run_server([program, "serve", "--bind", address], f"http://{address}/"):
        thesaurus = (
            PREFIXES
            + """:a skos:prefLabel "soil"@en, "sol"@fr .
            :b skos:prefLabel "clay"@en ; skos:broader :a . :c skos:prefLabel "sand"@en ."""
        )
        post(f"http://{address}/store?graph=urn:x:graph", thesaurus, "text/turtle")
        yield f"http://{address}"


def test_endpoint_is_read_and_accepts_the_exported_update(oxigraph_url, monkeypatch):
    monkeypatch.delenv("KGE_CONTACT")
    endpoint = f"{oxigraph_url}/query"
    query = "SELECT ?s { GRAPH ?g { ?s ?p <urn:x:a> } }"
    assert list(kge.read(endpoint=endpoint, sparql=query)) == [
        Entity("urn:x:b", {"en": "clay"}, classes=("urn:x:a",))
    ]
    Path("terms.csv").write_text('en,de\nsoil,"Boden ""A"""\nclay,Ton\n')
    run = enhance_offline((), endpoint=endpoint, glossary="terms.csv")
    new_label = 'INSERT DATA { GRAPH <urn:x:graph> { <urn:x:a> skos:prefLabel "Erde"@de } }'
    update_url, update_type = f"{oxigraph_url}/update", "application/sparql-update"
    post(
        update_url, "PREFIX skos: <http://www.w3.org/2004/02/skos/core#> " + new_label, update_type
    )
    result = kge.export(run, "sparql-update", "out.ru", allow_uncalibrated=True)
    assert result.dropped == {"already filled": 1}
    post(update_url, Path("out.ru").read_text(), update_type)
    labels = {entity.id: entity.labels.get("de") for entity in kge.read(endpoint=endpoint)}
    assert (labels["urn:x:a"], labels["urn:x:b"]) == ("Erde", "Ton")


def test_endpoint_that_truncates_its_results_is_read_in_pages(oxigraph_url, serve):
    def forward_two_rows(request):
        (query,) = parse_qs(request.body.decode())["query"]
        response = json.loads(post(f"{oxigraph_url}/query", query, "application/sparql-query"))
        del response["results"]["bindings"][2:]
        return response

    expected = list(kge.read(endpoint=f"{oxigraph_url}/query"))
    assert len(expected) == 3
    assert list(kge.read(endpoint=serve(forward_two_rows).url)) == expected
