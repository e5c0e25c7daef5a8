import csv
import json
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from relit.cli.report import report
from relit.errors import InputError
from relit.evaluation.report import Report, make_report
from relit.evaluation.summary import summarise
from relit.io.scores import Labels, Scores

HEADER = ["bio_ref_subject_id", "probe_subject_id", "probe_key", "score"]
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def known_scores(path, dark="dark"):
    """20 people with 10 probes each. Of the 5 dark ones, one fails and one scores too low."""
    generator = np.random.default_rng(0)
    rows = [[*HEADER, "match", "probe_condition", "probe_shot"]]
    for person, shot, enrolled in np.ndindex(20, 10, 20):
        score = generator.random()
        if shot == 0:
            score = np.nan
        elif person == enrolled:
            score = -1 if shot == 1 else 2
        elif {person, enrolled} == {0, 1} and shot == 9:
            score = 1.5
        labels = f"{enrolled:03}", f"{person:03}", f"{person}/{shot}.png"
        rows.append([*labels, score, int(score > 1), dark if shot < 5 else "lit", shot + 5])
    return write(path, rows)


def teams(path, first="first"):
    rows = [[f"{person:03}", first if person < 5 else "second"] for person in range(19)]
    return write(path, [["subject", "team"], *rows])


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    return make_report([known_scores(folder / "a.csv")], groups=teams(folder / "g.csv")).systems[0]


def test_overall_rates_are_the_ones_built_in(system):
    overall = system.overall
    assert (overall.people, overall.probes, overall.impostor_pairs) == (20, 200, 180 * 19)
    assert overall.failure_to_acquire.value == 0.1
    assert overall.rank_1.value == 0.8
    for errors in (overall.at_threshold, overall.by_match_column, system.verification[1]):
        assert (errors.fnmr.value, errors.fnmr_without_failures.value) == (0.2, 1 / 9)
    assert overall.by_match_column.fmr.value == 2 / 3420
    assert overall.at_threshold.fmr.value == 3 / 3420


def test_conditions_share_the_overall_threshold(system):
    dark, lit = system.conditions["condition"]["dark"], system.conditions["condition"]["lit"]
    assert (dark.at_threshold.fnmr.value, lit.at_threshold.fnmr.value) == (0.4, 0)
    assert (dark.failure_to_acquire.value, lit.failure_to_acquire.value) == (0.2, 0)
    false_matches = [part.at_threshold.fmr.value * part.impostor_pairs for part in (dark, lit)]
    assert sum(false_matches) == pytest.approx(3)


def test_a_groups_impostors_are_pairs_within_it(system):
    first, second = system.groups["team"]["first"], system.groups["team"]["second"]
    assert (first.people, second.people) == (5, 14)
    assert first.by_match_column.fmr.value == 2 / (5 * 9 * 4)
    assert second.by_match_column.fmr.value == 0
    assert system.notes == ["People with no team (1) are left out of that table."]


def test_rates_beyond_the_data_are_not_given(system):
    assert [point.supported for point in system.verification] == [True, True, False, False]
    assert [point.fnmr is None for point in system.verification] == [False, False, True, True]
    assert [point.fnir and point.fnir.value for point in system.open_set[:3]] == [0.2, None, None]
    assert all(point.extrapolated == (point.gallery_size > 20) for point in system.open_set)
    assert min(system.curves.verification.false_alarms) == pytest.approx(3 / 3420)


def test_the_open_set_curve_ends_at_rank_one(system):
    assert 1 - system.curves.open_set.misses[-1] == system.curves.cmc[1] == 0.8


def test_the_page_is_self_contained_and_keeps_names_as_text(tmp_path):
    markup = "<script>alert(1)</script> $x^$ {{ 7 * 7 }} 暗い"
    files = known_scores(tmp_path / "a&lt;b.csv", dark=markup), known_scores(tmp_path / "b.csv")
    groups = teams(tmp_path / "groups.csv", first="<img src=x>")
    make_report(files, output=tmp_path / "report.html", groups=groups, by=["shot"])
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not {"script", "img", "link"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert page.tags.count("svg") == 6
    for text in (markup, "<img src=x>", "a&lt;b", "too few pairs", "Extrapolated", "By shot"):
        assert text in page.text


def rewritten(source, path, change):
    header, *rows = csv.reader(source.read_text().splitlines())
    return write(path, [header, *change(rows)])


def test_the_worst_condition_and_group_are_marked(system):
    result = Report(1e-3, [system])
    assert "worst condition: dark (FNMR 40.0%)" in result.to_text()
    assert "worst team: first (FMR" in result.to_text()
    rows = dict(re.findall(r"(?s)<bdi>(dark|lit)</bdi></th>(.*?)</tr>", result.to_html()))
    marked = {
        label: re.findall(r'data-label="(FNMR)[^"]*" class="[^"]*worst', row)
        for label, row in rows.items()
    }
    assert marked == {"dark": ["FNMR", "FNMR"], "lit": []}


def test_files_are_comparable_only_with_the_same_pairs(tmp_path):
    first, second = known_scores(tmp_path / "a.csv"), tmp_path / "b.csv"
    shuffled = make_report([first, rewritten(first, second, reversed)])
    assert shuffled.comparable and "different pairs" not in shuffled.to_text()
    rewritten(first, second, lambda rows: [[a, b, f"other/{c}", *rest] for a, b, c, *rest in rows])
    others = make_report([first, second])
    assert json.loads(others.to_json())["comparable"] is False
    assert "different pairs" in others.to_text() and "different pairs" in others.to_html()


def test_distances_get_a_hint(tmp_path, system):
    def as_distances(rows):
        return [[*row[:3], 2 - float(row[3]), *row[4:]] for row in rows]

    distances = rewritten(known_scores(tmp_path / "a.csv"), tmp_path / "b.csv", as_distances)
    assert "look reversed" in make_report([distances]).to_text()
    assert not any("reversed" in note for note in system.notes)


def test_plots_are_files_with_legends_that_replace_only_plots(tmp_path):
    scores, folder = known_scores(tmp_path / "_a $x^$ <暗>.csv"), tmp_path / "plots"
    result = make_report([scores], plots=folder)
    for name in ("det", "roc", "cmc", "open-set", "scores-1"):
        assert scores.stem in ElementTree.parse(folder / f"{name}.svg").getroot().itertext()
        assert (folder / f"{name}.pdf").read_bytes().startswith(b"%PDF")
    (folder / "scores-1.pdf").write_text("notes")
    with pytest.raises(InputError, match=r"scores-1\.pdf is not a plot"):
        result.write_plots(folder)


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
def test_no_figure_is_cut_off_on_a_phone_or_on_paper(tmp_path):
    files = [known_scores(tmp_path / f"{name}.csv", "long_" * 12) for name in ("a", "name_" * 12)]
    html = make_report(files, groups=teams(tmp_path / "groups.csv")).to_html()
    furthest = """Math.max(...[...document.querySelectorAll("td, th, bdi, figure")]
        .map(each => each.getBoundingClientRect().right))"""
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=flags).new_page()
        page.set_content(html)
        # A4 is 703 pixels wide between the page's margins.
        for media, width in (("screen", 320), ("screen", 800), ("screen", 1101), ("print", 703)):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(furthest) <= width


def test_the_command_prints_json_and_writes_the_page(tmp_path):
    app = typer.Typer()
    app.command()(report)
    rows = [HEADER, ["a", "a", "1.png", 1], ["b", "a", "1.png", 1]]
    arguments = [str(write(tmp_path / "tiny.csv", rows)), "-o", str(tmp_path / "r.html")]
    result = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
    overall = json.loads(result.stdout)["systems"][0]["overall"]
    assert overall["eer"]["value"] == 0.5
    assert overall["at_threshold"] is overall["by_match_column"] is None
    assert "needs 3,000" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_files_of_one_name_stay_apart(tmp_path):
    (tmp_path / "new").mkdir()
    files = [known_scores(folder / "scores.csv") for folder in (tmp_path, tmp_path / "new")]
    assert [system.name for system in make_report(files).systems] == list(map(str, files))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([HEADER[:3], ["a", "a", "k"]], "score"),
        ([HEADER, ["a", "a", "k", 1], ["b", "a", "k", "high"]], r"(row|line) 3\b"),
        ([HEADER, ["001", "1", "k", 1], ["002", "1", "k", 0]], "rows 2 to 3.*no genuine"),
        ([HEADER, ["a", "a", "k", 1]], "no impostor"),
        ([HEADER, ["a", "a", "k", "nan"], ["b", "a", "k", "nan"]], "every genuine score is nan"),
    ],
)
def test_bad_scores_get_a_message_that_names_the_file(tmp_path, rows, message):
    with pytest.raises(InputError, match=rf"bad\.csv.*{message}"):
        make_report([write(tmp_path / "bad.csv", rows)], output=tmp_path / "report.html")
    assert not (tmp_path / "report.html").exists()


def test_bad_options_are_refused_and_lose_nothing(tmp_path):
    scores = known_scores(tmp_path / "a.csv")
    before = scores.read_bytes()
    strangers = write(tmp_path / "groups.csv", [["subject", "team"], ["1", "x"]])
    for options, message in [
        ({"output": scores}, "must end in .html"),
        ({"groups": strangers}, "groups.csv puts nobody"),
        ({"by": ["pose"]}, "no column probe_pose"),
        ({"fmr": 0}, "between 0 and 1"),
    ]:
        with pytest.raises(InputError, match=message):
            make_report([scores], **options)
    assert scores.read_bytes() == before


pairs = st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 5), st.integers(0, 2))


@given(st.lists(st.tuples(pairs, st.sampled_from([np.nan, -1e9, 0, 0.5, 1e-9])), max_size=30))
def test_any_list_of_pairs_gives_valid_json(rows):
    rows = [((0, 0, 0, 0), 0.5), ((1, 0, 0, 0), 0.5), *rows]
    codes = np.array([row[0] for row in rows], np.int32).T
    reference, subject, key, condition = (Labels(column, list("abcdef")) for column in codes)
    values = np.array([row[1] for row in rows])
    scores = Scores(reference, subject, key, values, values > 0, {"condition": condition}, "x")
    summary = summarise(scores, name="x", fmr=0.5, groups={"g": {"a": "one", "c": "two"}})
    eer = json.loads(Report(0.5, [summary]).to_json())["systems"][0]["overall"]["eer"]
    assert 0 <= eer["low"] <= eer["value"] <= eer["high"] <= 1
