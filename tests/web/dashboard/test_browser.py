"""The pages in headless Chromium."""

import os
import shutil

import pytest
from playwright.async_api import async_playwright

from tests.support.dashboard import ARM, HOME, PAGES, failing, play_history
from tests.support.stories import ON_SQLITE, configure, several_on_main

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update"]
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0
PLOTS_ARE_DRAWN = "[...document.images].every(image => image.naturalWidth)"
PHONE = {"width": 390, "height": 800}


@pytest.fixture
async def browser():
    if CHROMIUM is None:
        required = os.environ.get("WARPWATCH_TEST_BROWSER") == "required"
        (pytest.fail if required else pytest.skip)("there is no chromium on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=CHROMIUM, args=FLAGS, chromium_sandbox=not IS_ROOT
        )
        yield browser
        await browser.close()


async def test_from_the_overview_to_the_evidence(browser, bot, repo):
    await play_history(bot, repo)
    problems, requests, dropped = [], [], set()

    def note_failure(request):
        # Chromium drops a download when it leaves the page or picks a plot's other width.
        # Each of those is fetched to its end below.
        if request.failure == "net::ERR_ABORTED":
            dropped.add(request.url)
        else:
            problems.append((request.url, request.failure))

    async def new_page(**options):
        page = await browser.new_page(**options)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("requestfailed", note_failure)
        page.on("request", lambda request: requests.append(request.url))
        return page

    page = await new_page()
    await page.goto(bot.url)
    for link in ("acme/gpulib", "Out-of-bounds write in fill_kernel"):
        async with page.expect_navigation():
            await page.get_by_role("link", name=link).press("Enter")

    assert "Invalid __global__ write" in await page.get_by_label("Log excerpt").inner_text()
    await page.wait_for_load_state("networkidle")
    assert await page.evaluate(PLOTS_ARE_DRAWN)
    evidence, page = page.url, await new_page(viewport=PHONE)
    (pull,) = (number for number, each in repo.threads.items() if each not in repo.issues)
    for url in [
        evidence,
        f"{bot.url}{HOME}/pulls/{pull}",
        *(bot.url + HOME + path for path in PAGES),
    ]:
        await page.goto(url)
        assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], url
        assert await page.evaluate(PLOTS_ARE_DRAWN), url
    assert problems == []
    assert all(url.startswith(bot.url) for url in requests)
    for url in sorted(dropped):
        assert (await page.request.get(url)).ok, url


HIDDEN_FOCUS = """() => {
    const link = document.activeElement, box = link.getBoundingClientRect();
    const at = x => document.elementFromPoint(x, box.top + box.height / 2);
    return ![box.left + 1, box.right - 1].every(x => link.contains(at(x)));
}"""
CUT_OFF = """[...document.querySelectorAll(".grid th, .grid th *")]
    .filter(each => each.clientWidth && each.scrollWidth > each.clientWidth)
    .map(each => each.textContent)"""


@ON_SQLITE
async def test_the_grid_on_a_phone_shows_whole_names_and_the_focus(browser, bot, repo, visitor):
    branch = "release/25.12-hotfixes"
    configure(repo, f"branches: ['{branch}']")
    await several_on_main(bot, repo, 8, {ARM: failing()}, branch=branch)
    (failure,) = (await visitor.json("/fingerprints"))["failures"]["items"]
    page = await browser.new_page(viewport=PHONE)
    await page.goto(f"{bot.url}{HOME}/fingerprints/{failure['fingerprint']}")

    assert await page.locator(".grid thead").get_by_text(branch).count() == 8
    assert await page.evaluate(CUT_OFF) == []
    await page.get_by_label("Jobs by run").focus()
    for key in ["Tab"] * 8 + ["Shift+Tab"] * 7:
        await page.keyboard.press(key)
        assert not await page.evaluate(HIDDEN_FOCUS)
