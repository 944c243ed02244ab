"""The whole ensemble on real servers, and the cost of the two LLM prompts for nine languages.

Requires the test servers (see .ci/install-servers). SmolLM2-135M is too weak to measure accuracy:
this benchmark shows that the components work together, and what they cost.
"""

import os
import sys
from collections import Counter
from pathlib import Path

from common import ITEMS_FILE, open_scratch_directory, print_table, read_items, remove_terms

import kge

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.servers import run_llama_server, run_mediawiki_server

TARGET_LANGUAGES = ["ar", "de", "es", "fr", "it", "ja", "ko", "ru", "zh"]


def sample_items(item_count, hidden_languages):
    """Return evenly spaced items with English terms, without their terms in `hidden_languages`."""
    eligible_items = [
        item
        for item in read_items(ITEMS_FILE)
        if "en" in item["descriptions"] and "en" in item["labels"]
    ]
    items = eligible_items[7 :: len(eligible_items) // item_count][:item_count]
    for item in items:
        remove_terms(item, hidden_languages)
    return items


def measure_usage(llm_settings, fields):
    """Return the numbers of requests and tokens for ten items."""
    items, config = sample_items(10, TARGET_LANGUAGES), {"sources": {"llm": llm_settings}}
    with open_scratch_directory() as directory:
        run = kge.enhance(
            items, TARGET_LANGUAGES, fields=fields, config=config, run=directory / "run"
        )
        usage = run.summary.sources["llm"].effort
    return usage["requests"], usage["input_tokens"] + usage["output_tokens"]


def compare_prompts(llm_settings):
    rows = []
    for fields in ("labels", "labels,aliases"):
        paper_usage = measure_usage(llm_settings | {"prompt": "paper"}, fields)
        entity_usage = measure_usage(llm_settings | {"prompt": "entity"}, fields)
        ratios = [
            f"{paper_count:,} / {entity_count:,} = {paper_count / entity_count:.1f}"
            for paper_count, entity_count in zip(paper_usage, entity_usage, strict=True)
        ]
        rows.append([fields, *ratios])
    print_table(["Fields", "Requests, paper / kge", "Tokens, paper / kge"], rows)


def run_all_sources(llm_settings):
    items = sample_items(30, ["de"])
    wiki_pages = {
        f"Liste {index}": (
            "Q0",
            f"{item['sitelinks']['dewiki']['title']} ({item['labels']['en']['value']})",
        )
        for index, item in enumerate(items)
        if "dewiki" in item["sitelinks"]
    }
    with open_scratch_directory() as directory, run_mediawiki_server(directory, wiki_pages) as wiki:
        sources = {
            "t5": {"type": "translation", "model": "google-t5/t5-small"},
            "llm": llm_settings,
            "witness": {"url": wiki.api, "per_minute": 6000},
            "similarity": {},
        }
        config = {"extends": "offline", "sources": sources, "ranking": {"min_confidence": 0}}
        run = kge.enhance(
            items, "de", fields="labels,aliases,descriptions", config=config, run=directory / "run"
        )
        print(run, Counter(proposal.field for proposal in run.proposals()))
    rows = [
        [name, summary.votes, summary.scores, summary.rejected, summary.failed]
        for name, summary in run.summary.sources.items()
    ]
    print_table(["Source", "Votes", "Scores", "Rejected", "Failed"], rows)


def main():
    os.environ["KGE_CONTACT"] = "benchmark@example.org"
    with open_scratch_directory() as directory, run_llama_server(directory) as server:
        llm_settings = {
            "base_url": f"{server.url}/v1",
            "model": "smol",
            "concurrency": 4,
            "timeout": 600,
        }
        compare_prompts(llm_settings)
        run_all_sources(llm_settings)


if __name__ == "__main__":
    main()
