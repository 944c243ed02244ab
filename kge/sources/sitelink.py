"""A source that votes for the title of the entity's article on the target language's Wikipedia."""

from collections.abc import Iterator

from kge.languages.casing import apply_mid_sentence_case
from kge.languages.codes import LANGUAGES
from kge.languages.titles import get_article_name
from kge.sources.base import GraphSource
from kge.terms import Entity, Evidence, Gap, Vote


class SitelinkSource(GraphSource):
    kind = "sitelink"

    def votes(self, entity: Entity, gap: Gap) -> Iterator[Vote]:
        language, site = gap.language, LANGUAGES[gap.language].site_id
        if "label" in gap.fields and (name := get_article_name(entity, language)):
            label = apply_mid_sentence_case(name, entity, language)
            evidence: Evidence = {"site": site, "title": entity.sitelinks[site]}
            yield Vote(language, "label", label, evidence=evidence)
