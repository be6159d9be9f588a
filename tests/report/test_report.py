import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from gafs import Result, report
from tests.helpers import make_noise, make_planted_problem, make_quick_selector

HTML_NAME = "</script><b>"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not (chromium and shutil.which("pdftotext")) and not os.environ.get("GAFS_REQUIRE_BROWSER"):
        pytest.skip("it needs Chromium and pdftotext on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser):
    """Open a run's report, and fail the test on any console error or network request."""
    page, errors = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error))
    page.on(
        "request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or errors.append(r.url)
    )

    def open_page(run_directory):
        page.goto(Path(run_directory, "report.html").resolve().as_uri())
        expect(page.locator("#command")).to_contain_text("gafs apply")
        return page

    yield open_page
    page.close()
    assert not errors


def test_table_report_is_interactive_and_escapes_names(
    run_cli, run_quick_search, patients, open_report
):
    table = patients.rename(columns={"dose": HTML_NAME}).replace({"ill": "<i>ill</i>"})
    table.to_csv("t.csv", index=False)
    result = run_quick_search("t.csv", "--target", "outcome", "--pressure", 0.1, "--out", "run")
    Path("alone").mkdir()
    shutil.copy("run/result.json", "alone")
    assert run_cli("report", "alone").status == 0
    page = open_report("alone")
    expect(page.locator("h1")).to_contain_text(
        f"In t.csv, 2 of 4 features predict outcome with accuracy {100 - result['test']['fe']:.1f}%"
    )
    expect(page.locator("#methods")).to_contain_text("on 330 rows with gafs")
    expect(page.locator("#names li")).to_have_text([HTML_NAME, "ward"])
    expect(page.locator("#features")).to_contain_text(HTML_NAME)
    expect(page.locator("#predictions")).to_contain_text("<i>ill</i>")
    assert page.locator("b").count() == 0

    point = page.locator("#front .point").first
    point.scroll_into_view_if_needed()
    point.hover(force=True)
    expect(page.locator("#front .hovertext")).to_be_visible()
    point.click(force=True)
    expect(page.locator("#command")).to_have_text(
        f"gafs apply {Path('alone').resolve()} DATA --features 1"
    )
    page.select_option("#choice", index=1)
    expect(page.locator("#names li")).to_have_count(2)


@pytest.fixture
def long_names(run_quick_search):
    """The 110 selected names of a run, which share a long prefix and a long suffix."""
    names = [f"concentration_of_the_protein_{n}_in_plasma_at_the_first_visit" for n in range(112)]
    table = make_noise(440, 112).set_axis(names, axis=1)
    table.assign(y=table.sum(axis=1)).to_csv("t.csv", index=False)
    flags = ("--evaluator", "sklearn.linear_model:Ridge", "--min-features", 110, "--cv", 2)
    result = run_quick_search("t.csv", "--target", "y", *flags, "--pressure", 1, "--out", "run")
    return result["names"]


def read_clipboard(page):
    return page.evaluate("navigator.clipboard.readText()").splitlines()


def test_names_are_copied_and_downloaded_one_per_line(long_names, open_report):
    page = open_report("run")
    page.locator("#selected").select_text()
    page.keyboard.press("ControlOrMeta+c")
    assert read_clipboard(page) == long_names
    page.evaluate("navigator.clipboard.writeText('')")
    page.get_by_text("Copy the list").click()
    assert read_clipboard(page) == long_names
    with page.expect_download() as download:
        page.get_by_text("Download the list").click()
    assert Path(download.value.path()).read_text().splitlines() == long_names


def test_long_names_get_distinct_labels_and_fit_narrow_viewport(long_names, open_report):
    page = open_report("run")
    assert len(set(page.locator("#features .ytick").all_text_contents())) == 40
    expect(page.locator("figure:has(#features)")).to_contain_text("the top 40 of 110")
    page.set_viewport_size({"width": 390, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 390")
    assert page.locator("#selected").evaluate("list => list.scrollHeight <= list.clientHeight")


def test_pdf_contains_every_name_and_splits_no_figure(long_names, open_report):
    page = open_report("run")
    page.wait_for_function("() => [...document.querySelectorAll('.printed')].every((i) => i.src)")
    page.pdf(path="report.pdf", prefer_css_page_size=True)
    pdf_pages = subprocess.check_output(["pdftotext", "report.pdf", "-"], text=True).split("\f")
    assert set(long_names) <= set(" ".join(pdf_pages).split())
    [pdf_page] = [text for text in pdf_pages if "each feature's removal adds" in text]
    assert "Points of error added" in pdf_page  # the axis title is on the caption's page


@pytest.mark.parametrize(("image_format", "signature"), [("PNG", b"\x89PNG"), ("SVG", b"<svg")])
def test_figure_downloads_in_each_format(
    image_format, signature, run_quick_search, patients, open_report
):
    patients.to_csv("t.csv", index=False)
    run_quick_search("t.csv", "--target", "outcome", "--evaluator", "linear", "--out", "run")
    page = open_report("run")
    with page.expect_download() as download:
        page.locator("figure:has(#front)").get_by_text(f"Save {image_format}").click()
    assert Path(download.value.path()).read_bytes().startswith(signature)


def test_back_navigation_restores_selected_size(run_quick_search, patients, open_report):
    patients.to_csv("t.csv", index=False)
    run_quick_search("t.csv", "--target", "outcome", "--evaluator", "linear", "--out", "run")
    page = open_report("run")
    page.select_option("#choice", index=0)
    page.goto("about:blank")
    page.go_back()
    expect(page.locator("#command")).to_contain_text("--features 1")
    expect(page.locator("#choice")).to_have_value("0")
    expect(page.locator("#names li")).to_have_count(1)


def test_image_report_draws_each_size_and_supports_keyboard(run_quick_search, open_report):
    X, y = make_planted_problem(400, 30)
    np.savez("images.npz", X=X.reshape(-1, 5, 6), y=y)
    flags = ("--evaluator", "tests.helpers:Centroids", "--strategy", "classic", "--generations", 9)
    result = run_quick_search("images.npz", *flags, "--out", "run")
    page = open_report("run")
    expect(page.locator("#samples image")).to_have_count(1)

    def get_drawn_indices(figure):
        return np.flatnonzero(page.evaluate(f"{figure}.data[1].z.flat()")).tolist()

    page.select_option("#choice", index=len(result["front"]) - 1)
    assert get_drawn_indices("document.getElementById('chosen')") == result["front"][-1]["indices"]
    page.select_option("#choice", index=0)
    assert get_drawn_indices("document.getElementById('chosen')") == result["front"][0]["indices"]
    focused_ids = set()
    for _ in range(60):
        page.keyboard.press("Tab")
        focused_ids.add(page.evaluate("document.activeElement.id"))
    assert {"choice", "command", "generation"} <= focused_ids
    page.locator("#generation").press("Home")
    assert (
        get_drawn_indices("document.getElementById('generations')")
        == result["history"][0]["indices"]
    )


def test_stability_figure_highlights_selected_and_omits_required_features(
    run_quick_search, patients
):
    patients[:150].to_csv("t.csv", index=False)
    flags = ("--keep", "shift", "--evaluator", "linear", "--features", 3)
    run_quick_search("t.csv", "--target", "outcome", *flags, "--out", "run")
    figure = report.stability_figure(Result.load("run"))
    assert set(figure.layout.yaxis.ticktext) == {"dose", "ward"}
    assert set(figure.data[0].marker.color) == {"#e4572e"}


def test_figure_functions_work_without_the_report(run_quick_search, patients):
    patients[:150].to_csv("t.csv", index=False)
    run_quick_search("t.csv", "--target", "dose", "--generations", 0, "--out", "run")
    result = Result.load("run")
    assert len(report.predictions_figure(result).data[1].x) == 150
    assert max(report.stability_figure(result).data[0].x) == 100
    selector = make_quick_selector().fit(*make_planted_problem())
    assert report.front_figure(selector.result_).data[1].x == (3,)
    with pytest.raises(ValueError, match="no images"):
        report.mask_figure(selector.result_)


def test_report_names_the_stages_and_the_origin_of_the_run():
    result = make_quick_selector().fit(*make_planted_problem(200, 30)).result_
    page = report.render_report(result)
    assert "A stage of 2 generations scored 12 offspring by a penalised least-squares" in page
    assert "came from initialization, in generation 0 of least_squares" in page
