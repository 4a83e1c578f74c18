#!/usr/bin/env python3
"""Opens the profiler's page in Chromium, for a source file whose name and lines look like markup."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import HERE, build
from playwright.sync_api import Page, expect, sync_playwright

MARKUP = "</code><img src=x onerror=alert(1)><script>alert(2)</script> &amp;"


def write_report(cardless: str, folder: Path) -> Path:
    source, report = folder / "<b>transpose.cu", folder / "profile.html"
    source.write_text("".join(f"{line} // {MARKUP}\n" for line in (HERE / "transpose.cu").read_text().splitlines()))
    command = [cardless, "profile", "--html", report, "--", build(source, folder), "128"]
    subprocess.run(command, check=True, capture_output=True)
    return report


def check(page: Page, report: Path) -> None:
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert requests == [report.as_uri()], requests
    expect(page.locator("img, script, th b")).to_have_count(0)
    expect(page.get_by_role("heading", level=2)).to_have_text(["naive", "tiled<32>", "tiled<33>"])
    expect(page.locator("th").first).to_contain_text("<b>transpose.cu")
    expect(page.locator("tr.bad code")).to_contain_text([MARKUP] * 2)
    expect(page.locator("tr.waste b")).to_have_text(["uncoalesced", "bank-conflict"])
    pictures = [picture.bounding_box() for picture in page.locator(".overview svg, .waste svg").all()]
    assert len(pictures) == 5 and all(box["width"] > 100 and box["height"] > 20 for box in pictures), pictures
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("link", name="tiled<33>").click()
    expect(page.get_by_role("heading", name="tiled<33>")).to_be_in_viewport()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cardless", help="the path of the command")
    parser.add_argument("--picture", type=Path, help="save a screenshot of the page here")
    options = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("no chromium on PATH")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        check(page, write_report(options.cardless, Path(folder)))
        if options.picture:
            page.screenshot(path=options.picture, full_page=True)
    print("the page shows its counts and pictures, and the program's text stays text")


if __name__ == "__main__":
    main()
