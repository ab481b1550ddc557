"""Events in, and what the pages and their JSON then show."""

import re
from html import unescape
from urllib.parse import quote
from xml.etree import ElementTree

from bot.demo.github import failed, lost, passed
from bot.history.tables import FingerprintRow
from bot.models.verdicts import Marked, MarkedAs, Muted
from bot.web.app import create_app, listening
from tests.support.dashboard import ARM, HOME, PAGES, X86, failing, play_history, titles, visiting
from tests.support.stories import STICKY, WRITE, configure, gtest, on_main, on_pull


async def test_each_page_tells_the_history(bot, repo, visitor):
    await play_history(bot, repo)

    overview = await visitor.json()
    (broken,) = overview["broken"]["items"]
    assert broken["failure"]["finding"]["kind"] == "invalid-access"
    assert [(job["branch"], job["job"]) for job in broken["jobs"]] == [("main", ARM)]
    assert [each["finding"]["kind"] for each in overview["in_green_jobs"]["items"]] == ["race"]
    (flake,) = overview["flaky"]["items"]
    assert (round(flake["job_hours"], 1), flake["flips"]) == (1.5, 1)
    assert overview["branch_runs"] == {"green": 0, "rescued": 1, "red": 1}  # still being probed
    assert overview["pull_runs"] == {"green": 0, "rescued": 1, "red": 0}
    assert overview["automatic_reruns"] == {"total": 2, "helped": 2}
    assert round(overview["machine_fault_hours"], 1) == 0.5
    assert "Reruns that helped 2 of 2" in (await visitor.page()).words

    write = await visitor.json(f"/fingerprints/{broken['failure']['fingerprint']}")
    cells = {
        row["job"]: [cell["showing"] for cell in row["cells"]] for row in write["grid"]["rows"]
    }
    assert cells == {ARM: ["seen", "absent"], X86: ["absent", "absent"]}
    assert write["failure"]["issue"]["state"] == "open"
    assert {"name": "function", "value": "fill_kernel"} in write["failure"]["finding"]["parts"]
    assert sum(day["counts"]["branches"] for day in write["trend"]) == 1

    (pool,) = (await visitor.json("/pools"))["pools"]
    assert (pool["jobs"], pool["faults"], pool["sick"]) == (9, 1, False)
    (failure,) = (await visitor.json("/tests/history", name="Sort.Stable"))["failures"]["items"]
    assert failure["job"]["causes"][0]["fingerprint"] == flake["fingerprint"]
    reruns = (await visitor.json("/decisions", subject="rerun", choice="made"))["decisions"]
    assert {(each["subject"], each["choice"]) for each in reruns["items"]} == {("rerun", "made")}


async def test_every_link_and_plot_works(bot, repo, visitor):
    await play_history(bot, repo)
    seen, waiting = set(), ["/"]
    while waiting:
        path = waiting.pop()
        answer = await visitor.get(path)
        assert answer.status == 200, path
        if "/plots/" in path:
            assert "rect" in {each.tag[-4:] for each in ElementTree.fromstring(answer.text).iter()}
            assert "<script" not in answer.text
        elif answer.headers["Content-Type"].startswith("text/html"):
            assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
            assert not re.search(r'<script|<style| style=|src(set)?="[^/]', answer.text)
            links = set(map(unescape, re.findall(r'(?:href|src)="(/[^"#]*)', answer.text)))
            new = {link for link in links - seen if not re.search("days=(7|90)|choice=", link)}
            waiting += new
            seen |= new
    assert len({re.sub(r"\?.*", "", path) for path in seen if "/plots/" in path}) == 5


async def test_empty_pages_say_what_to_do(bot, github, repo, visitor):
    assert "Install the GitHub App" in (await visitor.get("/")).words
    await repo.open_pull()
    await bot.settle()

    words = [(await visitor.page(page)).words for page in PAGES]

    advice = ["backfill acme/gpulib", "Choose more days", "Choose more days", "Search for it"]
    advice += ["once it has run a job", "next failed job"]
    assert [each for each, page in zip(advice, words, strict=True) if each not in page] == []
    assert (await visitor.get(f"{HOME}/plots/faults.svg")).status == 200


async def test_a_mended_branch_is_not_broken(bot, repo, visitor):
    configure(repo, "mode: observe\noptional_jobs: [extra]")
    await on_main(bot, repo, {"test": failing(), "extra": failed(WRITE)})
    await on_main(bot, repo, {"test": failing()}, branch="release/1")
    (broken,) = (await visitor.json())["broken"]["items"]
    assert [job["branch"] for job in broken["jobs"]] == ["main", "release/1"]

    await on_main(bot, repo, {"test": passed()})
    (broken,) = (await visitor.json())["broken"]["items"]
    assert [job["branch"] for job in broken["jobs"]] == ["release/1"]

    bot.github.clock.advance(days=31)
    await on_main(bot, repo, {"test": passed()})
    assert "Nothing is broken" in (await visitor.page()).words


async def test_flakes_rank_by_cost_and_obey_marks(bot, repo, visitor):
    configure(repo, "mode: observe")
    for test, minutes in [("Cheap.Often", 5), ("Cheap.Often", 5), ("Dear.Once", 60)]:
        await bot.replay(await on_main(bot, repo, {test: failing(test, minutes=minutes)}))
    await on_pull(bot, repo, {"test": failing("Real.Bug", minutes=120)})

    async def flaky():
        page = (await visitor.json("/fingerprints", show="flaky"))["failures"]
        return [each["finding"]["test"] for each in page["items"]]

    assert await flaky() == ["Dear.Once", "Cheap.Often"]

    real, dear, _ = (await visitor.json("/fingerprints"))["failures"]["items"]
    override = {"by": "maintainer", "reason": "<b>it races</b>", "at": bot.github.clock.now}
    async with bot.ctx.db.write() as session:
        for failure, mark in [(real, MarkedAs.FLAKY), (dear, MarkedAs.REAL)]:
            bug = await session.get(FingerprintRow, (repo.id, failure["fingerprint"]))
            bug.marked, bug.muted = Marked(mark=mark, **override), Muted(**override)
    assert await flaky() == ["Real.Bug", "Cheap.Often"]
    words = (await visitor.page(f"/fingerprints/{dear['fingerprint']}")).words
    assert "Marked real<b>it races</b> by maintainer" in words
    assert "Muted<b>it races</b>" in words


async def test_a_failure_that_comes_and_goes_is_flaky_with_no_rerun(bot, repo, visitor):
    configure(repo, "mode: observe")
    for result in [passed(), failing(), passed()]:
        await on_main(bot, repo, {"test": result})
    assert titles((await visitor.json())["flaky"]) == []

    for result in [failing(), passed()]:
        await on_main(bot, repo, {"test": result})
    assert len(titles((await visitor.json())["flaky"])) == 1


async def test_observe_mode_shows_what_would_have_been_posted(bot, github, repo, visitor):
    configure(repo, "mode: observe")
    await on_pull(bot, repo, {"test": failed(WRITE)})
    configure(repo, "mode: sideways")
    await on_main(bot, repo, {"test": passed()})

    page = await visitor.page("/decisions")

    assert github.writes == []
    for words in ("Observe mode", "warpwatch.yml is not valid", "What it would have posted"):
        assert words in page.words
    assert "<code>fill_kernel</code>" in page.text
    assert "warpwatch:report" not in page.text
    assert "<details>" not in page.words


async def test_search_and_paging(bot, repo, visitor):
    tests = ["Sort.Stable", "Sort.Big_Keys", "Sort.BigXKeys", "Scan.Sum"]
    for fails in (tests, tests[:1]):
        await on_pull(bot, repo, {"test": failed(gtest(fails=fails))})

    async def found(**query):
        page = (await visitor.json("/tests", **query))["tests"]
        return [each["name"] for each in page["items"]], page["next_page"]

    assert await found(per_page=2) == (["Sort.Stable", "Scan.Sum"], 2)
    assert (await found(per_page=2, page=2))[1] is None
    assert await found(q="keys G_") == (["Sort.Big_Keys"], None)
    assert await found(q="%") == ([], None)
    assert "The list ends before this page" in (await visitor.page("/tests?page=9")).words


async def test_victims_are_not_counted_as_failing_tests(bot, repo, visitor):
    await on_pull(bot, repo, {"test": failed(STICKY)})

    (failure,) = (await visitor.json("/fingerprints"))["failures"]["items"]
    names = [each["name"] for each in (await visitor.json("/tests"))["tests"]["items"]]

    assert failure["finding"]["victims"] > 0
    assert names == [failure["finding"]["test"]]


async def test_a_pool_shows_nothing_of_other_repositories(bot, github, repo, visitor):
    secret = github.add_repo("acme/secret", private=True)
    await on_main(bot, repo, {"test": passed()})
    for _ in range(3):
        await on_main(bot, secret, {"hush": lost(runner="hush-1")})
    await on_main(bot, secret, {"hush": passed(labels=["hush"])})

    pools = await visitor.json("/pools")

    assert [(each["jobs"], each["faults"], each["sick"]) for each in pools["pools"]] == [(1, 0, 1)]
    assert not re.search("hush|secret", str(pools) + (await visitor.page("/pools")).text)


async def test_hostile_text_stays_text(bot, repo, visitor):
    hostile = '"><img/src=x><script>alert(1)</script>\u202e'
    test = f"tests/test_a.py::test_b[{hostile}]"
    log = f"=== short test summary info ===\nFAILED {test} - AssertionError: {hostile}\n"
    jobs = {hostile: failed(log), f"2{hostile}": lost(runner=hostile, labels=[hostile])}
    await on_main(bot, repo, jobs, workflow=hostile)
    await on_pull(bot, repo, jobs)
    failures = (await visitor.json("/fingerprints"))["failures"]["items"]
    (match,) = (await visitor.json("/tests"))["tests"]["items"]

    pages = ["", "/fingerprints", "/pools", "/decisions", f"/tests?q={quote(hostile)}"]
    pages += [f"/fingerprints/{each['fingerprint']}" for each in failures]
    for path in [*pages, f"/tests/history?name={quote(match['name'])}"]:
        text = (await visitor.page(path)).text
        assert "&lt;script&gt;" in text, path
        assert not re.search("<script|<img/|\u202e", text), path


async def test_a_bad_query_gives_400_with_the_reason(bot, repo, visitor):
    await on_main(bot, repo, {"test": passed()})
    cases = {
        "?days=0": "days",
        "?days=91": "days",
        "/decisions?page=x": "page",
        f"/decisions?page={'9' * 30}": "page",
        "/decisions?choice=maybe": "choice",
        "/fingerprints?per_page=101": "per_page",
        "/tests?q=%00": "q",
        f"/tests?q={'a' * 601}": "q",
        "/tests/history": "name",
    }
    for query, name in cases.items():
        for prefix in ("", "/api"):
            answer = await visitor.get(prefix + HOME + query)
            assert (answer.status, f"Bad value for {name}: " in answer.text) == (400, True), query
    for query in ("?days=&utm_source=mail", "/tests?q=%ff%ed%a0%80", f"/tests?q={'a+' * 300}"):
        await visitor.page(query)
    for path in ("/fingerprints/v1-0123456789ab", "/fingerprints/%00", "/plots/x.svg", "/x"):
        assert (await visitor.get(HOME + path)).status == 404


async def test_only_the_demo_has_its_banner(bot, repo, visitor):
    await on_main(bot, repo, {"test": passed()})
    app = create_app(bot.settings, bot.ctx, bot.queue, demo=True)
    async with listening(app, "127.0.0.1", 0) as url, visiting(url) as guest:
        for path in ("/", HOME, "/repos/no/such"):
            assert "Demo: invented history" in (await guest.get(path)).words
            assert "Demo" not in (await visitor.get(path)).words
