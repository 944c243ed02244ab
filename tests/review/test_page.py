"""The review page and the report, in Chromium. Most tests share one tab, run and server."""

import re
from typing import NamedTuple

import pytest
from playwright.sync_api import expect

import kge
from kge.storage.review_queue import rebuild_queue
from tests.fakes import Response
from tests.helpers import make_item
from tests.review.conftest import serve_review
from tests.run_helpers import create_run, load_decisions, make_addition, make_flag, save_decision

MARKUP = '<img src="http://example.invalid/" onerror="throw 1">'


def make_town_description(entity_id, location, text="Stadt in {location}"):
    value = text.format(location=location)
    vote = {"source": "statements", "value": value, "template": text, "slot:location": location}
    return make_addition(entity_id, value, "description", language="lb", evidence=(vote,))


def make_spelling_vote(origin):
    vote = {"source": "learned", "family": "learned", "from": origin, "value": "Стів Кларк"}
    return vote | {"by": "words", "weight": 0.15, "overall": 0.758, "place": 1}


# Each language holds one scenario.
ITEMS = [
    *(make_item(f"Q{n}", {"en": f"Place {n}", "fr": f"Lieu {n}"}) for n in range(1, 91)),
    make_item("Q91", {"de": "Rom (Stadt)", "nl": "X"}),
    make_item(
        "Q92", {"en": "Steve Clark", "ru": "Стив Кларк"}, classes=["Q5"], P27=[{"id": "Q30"}]
    ),
    make_item("Q93", {"en": "Amsterdam", "ru": "Амстердам"}, {"en": "English band"}),
    make_item("Q94", {"en": MARKUP}),
    make_item("Q95", {"en": "Cologne"}),
]
PROPOSALS = [
    *(make_addition(f"Q{n}", f"Ort {n}", alternatives=(f"Platz {n}",)) for n in range(1, 6)),
    make_flag("Q91", "Rom (Stadt)", "Rom", confidence=0.6),
    *(
        make_addition(f"Q{n}", f"Plaats {n}", language="nl", confidence=1 - n / 100)
        for n in range(1, 91)
    ),
    make_flag("Q91", "X", language="nl"),
    make_addition("Q95", "Colonia", language="nl", confidence=0.95),
    make_addition("Q95", "Keulen", "alias", language="nl", confidence=0.95),
    make_addition(
        "Q92",
        "Стів Кларк",
        language="uk",
        confidence=0.948,
        evidence=tuple(map(make_spelling_vote, ("ru", "en"))),
    ),
    make_addition("Q93", "Амстердам", language="uk", confidence=0.6),
    *(
        make_town_description(f"Q{n}", place)
        for n, place in enumerate(("Bohol", "Cebu", "Leyte"), 1)
    ),
    make_town_description("Q4", "Bohol", "Floss op {location}"),
    *(make_addition(f"Q{n}", "Duerf", "description", 0.5, "lb") for n in (5, 6, 7)),
    make_addition(
        "Q94",
        "IBM إسرائيل",
        language="ar",
        evidence=({"source": "web", "snippet": MARKUP, "url": "javascript:throw 1"},),
    ),
    make_addition("Q94", MARKUP, "alias", 0.1, language="ar"),
]
LANGUAGES = ["de", "nl", "uk", "lb", "ar"]


class Review(NamedTuple):
    run: kge.Run
    url: str


@pytest.fixture(scope="module")
def shared_review(tmp_path_factory):
    directory = tmp_path_factory.mktemp("review")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        monkeypatch.setenv("KGE_CACHE", str(directory))
        run = create_run(ITEMS, PROPOSALS, to=LANGUAGES, run=directory / "run")
    with serve_review(run) as url:
        yield Review(run, url)


@pytest.fixture
def run(shared_review):
    yield shared_review.run
    with shared_review.run.open_store() as store, store.engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM decisions")
        rebuild_queue(connection)


@pytest.fixture
def open_review(page, run, shared_review):
    """Return a function that opens the page with a query, and returns the locator of its rows."""

    def open_page(query="", tab=page):
        tab.goto(shared_review.url.replace("#", f"?language=de&{query}#"))
        expect(tab.locator("#undecided")).to_have_text(re.compile(r"\d"))
        return tab.locator("#rows > li")

    return open_page


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def click_button(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def type_wording(row, text):
    click_button(row, "Edit")
    row.get_by_label("Your wording").fill(text)


def expect_status(row, status):
    expect(row).to_have_attribute("data-status", status)


def test_keyboard_accepts_rejects_edits_and_undoes(page, run, open_review):
    rows = open_review("reads=fr")
    expect(rows.first).to_contain_text("Lieu 1")
    press_keys(page, "a r a u j e")
    page.get_by_label("Your wording").clear()
    page.keyboard.type("Stätte")
    press_keys(page, "Enter")
    expect_status(rows.nth(3), "accepted")
    press_keys(page, "1")
    expect(page.get_by_label("Your wording")).to_have_value("Platz 5")
    press_keys(page, "Enter")
    expect(page.locator("#accepted")).to_have_text("3")
    assert load_decisions(run) == {
        ("Q1", "Ort 1"): "Ort 1",
        ("Q2", "Ort 2"): False,
        ("Q4", "Ort 4"): "Stätte",
        ("Q5", "Ort 5"): "Platz 5",
    }
    expect(open_review().locator(".value")).to_have_text(["Ort 3", "Rom"])
    page.get_by_text("Rejected").click()
    expect(rows.locator(".value")).to_have_text(["Ort 2"])
    press_keys(page, "x")
    expect(page.locator("#undecided")).to_have_text("3")


def test_accept_and_save_store_typed_text_and_cancel_discards_it(run, open_review):
    rows = open_review()
    for index, button_name in enumerate(["Accept", "Save", "Cancel"]):
        type_wording(rows.nth(index), f"Stätte {button_name}")
        click_button(rows.nth(index), button_name)
    expect(rows.nth(2).locator(".value")).to_have_text("Ort 3")
    assert load_decisions(run) == {("Q1", "Ort 1"): "Stätte Accept", ("Q2", "Ort 2"): "Stätte Save"}


def test_open_editor_blocks_keys_and_other_rows_and_keeps_its_text(page, run, open_review):
    rows = open_review()
    type_wording(rows.first, "Stätte")
    rows.nth(1).locator(".value").click()
    page.keyboard.type("arrax")
    click_button(rows.nth(2), "Accept")
    page.get_by_label("Language").select_option("nl")
    expect(page.get_by_label("Language")).to_have_value("de")
    expect(page.locator("#message")).to_have_text("Save or cancel your edit first.")
    click_button(rows.first, "Save")
    expect_status(rows.first, "accepted")
    assert load_decisions(run) == {("Q1", "Ort 1"): "Stätte"}


def test_second_tab_is_told_instead_of_overwriting(page, run, open_review):
    rows = open_review()
    with page.context.new_page() as other_tab:
        other_row = open_review(tab=other_tab).first
        type_wording(other_row, "Stätte")
        click_button(other_row, "Save")
        expect_status(other_row, "accepted")
    click_button(rows.first, "Accept")
    expect(page.locator("#message")).to_contain_text("accepted as “Stätte” in another tab")
    expect(rows.first.locator(".value")).to_have_text("Stätte")
    assert load_decisions(run) == {("Q1", "Ort 1"): "Stätte"}


def test_double_click_on_reject_rejects(page, run, open_review):
    rows = open_review()
    rows.first.get_by_role("button", name="Reject").dblclick(delay=100)
    press_keys(page, "a")
    expect_status(rows.nth(1), "accepted")
    assert load_decisions(run) == {("Q1", "Ort 1"): False, ("Q2", "Ort 2"): "Ort 2"}


@pytest.mark.parametrize("query", ["language=de", "language=lb"], ids=["row", "group"])
def test_refused_edit_leaves_earlier_acceptance(page, run, open_review, query):
    row = open_review(query).first
    press_keys(page, "a k e")
    page.get_by_label("Your wording").clear()
    accepted_decisions = load_decisions(run)
    click_button(row, "Save")
    expect(row.get_by_role("alert")).to_contain_text("must have 1 to 250 characters")
    click_button(row, "Cancel")
    expect_status(row, "accepted")
    assert load_decisions(run) == accepted_decisions != {}


def test_reopened_flag_has_the_suggested_wording(page, run, open_review):
    row = open_review("action=flag").first
    type_wording(row, "Roma")
    click_button(row, "Save")
    page.locator(".tabs").get_by_text("Accepted").click()
    expect(page).to_have_url(re.compile("status=accepted"))
    click_button(row, "Reopen")
    expect(row.locator(".value")).to_have_text("Rom")
    click_button(row, "Accept")
    expect_status(row, "accepted")
    assert load_decisions(run) == {("Q91", "Rom (Stadt)"): "Rom"}


def test_pages_load_on_scroll_and_accept_all_count_equals_export(page, run, open_review):
    save_decision(run, make_addition("Q95", "Colonia", language="nl"), result="Keulen")
    rows = open_review("language=nl")
    for expected_count in (80, 92):
        page.locator("#list-status").scroll_into_view_if_needed()
        expect(rows).to_have_count(expected_count)
    expect(rows.last).to_contain_text("Plaats 90")
    page.get_by_label("Confidence").fill("0,5")
    press_keys(page, "Enter Shift+A")
    expect(page.locator("dialog h2")).to_have_text("Accept 50 additions in Dutch?")
    assert len(load_decisions(run)) == 1
    click_button(page.get_by_role("dialog"), "Accept")
    expect(page.locator("#message")).to_contain_text("50 accepted. 1 failed a check")
    expect(rows).to_contain_text(["remove label", "Keulen"])
    expect(page.locator("#accepted")).to_have_text("51")
    assert kge.export(run, "quickstatements", "out.qs", recheck=False).changes == {"addition": 51}
    press_keys(page, "u")
    expect(page.locator("#message")).to_have_text("Undone.")
    assert len(load_decisions(run)) == 1


def test_speaker_overrules_style_check_after_warning(run, open_review):
    row = open_review("language=uk").last
    type_wording(row, "Amsterdam")
    click_button(row, "Save")
    expect(row.get_by_role("alert")).to_contain_text("in the script of Ukrainian")
    assert not load_decisions(run)
    click_button(row, "Save anyway")
    expect_status(row, "accepted")
    assert load_decisions(run) == {("Q93", "Амстердам"): "Amsterdam"}


def test_reload_keeps_filter_and_invalid_values_get_hint(page, run, open_review):
    save_decision(run, make_addition("Q93", "Амстердам", language="uk"), "rejected")
    rows, hint = open_review("language=xx"), page.locator("#filter-hint")
    expect(hint).to_contain_text("There is no language “xx”")
    page.get_by_label("Language").select_option("uk")
    page.get_by_label("Field").select_option("label")
    page.locator(".tabs").get_by_text("Rejected").click()
    for label, value, expected_hint in [
        ("Confidence", "95", "a number from 0 to 1"),
        ("Confidence", "0.5", "^$"),
        ("I read", "jp", "Did you mean ja"),
    ]:
        page.get_by_label(label).fill(value)
        press_keys(page, "Enter")
        expect(hint).to_have_text(re.compile(expected_hint))
    page.reload()
    expect(rows.locator(".value")).to_have_text(["Амстердам"])
    expect(page.get_by_label("Field")).to_have_value("label")
    expect(page.get_by_label("Confidence")).to_have_value("0.5")


def test_reason_and_confidence_are_the_same_on_page_sheet_and_report(page, run, open_review):
    row = open_review("language=uk").first
    reason = "Derived from English Steve Clark; Russian Стив Кларк agrees."
    expect(row.locator(".explanation p")).to_have_text([reason])
    expect(row).not_to_contain_text("weight")
    statements = ["instance of: human", "country of citizenship: United States of America"]
    expect(row.locator(".statements li")).to_have_text(statements)
    expect(row.locator(".decision b")).to_have_text("0.94")
    sheet_text = kge.export(run, "sheet", "sheet.csv", to="uk").files[0].path.read_text()
    assert f'"0.94","","{reason}","{"; ".join(statements)}"' in re.sub("[“”]", "", sheet_text)
    page.goto(kge.report(run).as_uri())
    expect(page.locator(".samples tr", has_text=reason)).to_contain_text("0.94")


def test_template_is_corrected_once_for_its_group(page, run, open_review):
    rows = open_review("language=lb")
    expect(rows.locator(".value")).to_have_text(["Stadt in {location}", "Floss op Bohol", "Duerf"])
    expect(rows.first).to_contain_text("The same wording for 3 items: Place 2: Stadt in Cebu")
    type_wording(rows.first, "Stad op {place}")
    press_keys(page, "Enter")
    expect(rows.first.get_by_role("alert")).to_contain_text("Use only {location}")
    page.get_by_label("Your wording").fill("Stad op {location}")
    press_keys(page, "Enter")
    expect(page.locator("#accepted")).to_have_text("3")
    assert set(load_decisions(run).values()) == {"Stad op Bohol", "Stad op Cebu", "Stad op Leyte"}


def test_identical_descriptions_are_decided_together_or_one_by_one(page, run, open_review):
    rows = open_review("language=lb")
    expect(rows.last).to_contain_text("The same for 3 items: also Place 6, Place 7")
    press_keys(page, "j j r e")
    page.get_by_label("Your wording").fill("Weiler")
    press_keys(page, "Enter")
    expect(page.locator("#accepted")).to_have_text("3")
    assert load_decisions(run) == {(f"Q{n}", "Duerf"): "Weiler" for n in (5, 6, 7)}
    press_keys(page, "u u")
    expect(page.locator("#undecided")).to_have_text("7")
    click_button(rows.last, "One by one")
    expect(rows.locator(".value")).to_have_text(["Duerf"] * 3)
    press_keys(page, "r")
    expect(page.locator("#rejected")).to_have_text("1")
    assert load_decisions(run) == {("Q5", "Duerf"): False}


def test_markup_is_escaped_and_text_direction_follows_script(page, run, open_review):
    row = open_review("language=ar").first
    row.get_by_text("Evidence").click()
    expect(row.locator("q")).to_have_text(MARKUP)
    expect(page.locator("img, .vote a")).to_have_count(0)
    expect(row.locator(".value :lang(ar)")).to_have_css("direction", "rtl")
    expect(row.get_by_role("link")).to_have_attribute("href", "https://www.wikidata.org/entity/Q94")
    press_keys(page, "a")
    expect_status(row, "accepted")
    page.goto(kge.report(run).as_uri())
    expect(page.locator(".samples").first).to_contain_text(MARKUP)
    expect(page.locator(".samples").first).to_contain_text("new label, accepted")
    expect(page.locator("img, script")).to_have_count(0)


def test_page_and_report_fit_390_pixels_without_splitting_words(page, run, open_review):
    script = r"""() => {
        const splitWords = [];
        const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
        while (walker.nextNode())
            for (const {0: word, index} of walker.currentNode.data.matchAll(/[a-z]+/gi)) {
                const range = new Range();
                range.setStart(walker.currentNode, index);
                range.setEnd(walker.currentNode, index + word.length);
                if (range.getClientRects().length > 1) splitWords.push(word);
            }
        return [document.documentElement.scrollWidth <= innerWidth, splitWords];
    }"""
    page.set_viewport_size({"width": 390, "height": 800})
    type_wording(open_review("language=lb").first, "Stad")
    assert page.evaluate(script) == [True, []]
    page.goto(kge.report(run).as_uri())
    assert page.evaluate(script) == [True, []]


def test_cross_origin_requests_cannot_read_or_write(page, run, shared_review, serve):
    origin = shared_review.url.partition("/#")[0]
    page.goto(serve(lambda _: Response("<p>", headers=[("Content-Type", "text/html")])).url)
    script = """async (origin) => {
        const key = {entity: "Q1", language: "de", field: "label", action: "add", value: "Ort 1"};
        const body = JSON.stringify(
            {previous: {key, status: "undecided"}, choice: {key, status: "accepted"}});
        const post = (path, more) => fetch(origin + path, {method: "POST", body, ...more})
            .then((reply) => reply.text(), () => "");
        return Promise.all([post("/api/decide", {mode: "no-cors"}), post("/api/decide"),
                            post("/api/about", {body: "null"})]);
    }"""
    assert page.evaluate(script, origin) == ["", "", ""]
    assert not load_decisions(run)
