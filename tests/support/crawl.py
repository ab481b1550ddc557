"""Follows links from a page, as a curious visitor would."""

import re
from collections import deque
from html.parser import HTMLParser

import aiohttp
from yarl import URL


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.links, self.ids, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.ids.add(attrs.get("id"))
        if link := attrs.get("href") or attrs.get("src"):
            self.links.append(link)

    def handle_data(self, data):
        self.text += data


def _views(url):
    """Filters multiply the dashboard's pages, so each value is tried on one page of each kind."""
    filters = {(name, value) for name, value in url.query.items() if name != "name"}
    if not filters or url.path.startswith("/jenkins/"):
        return {url}
    kind = re.sub(r"/repos/[^/]+/[^/]+|/[^/]*\d[^/]*", "/ID", url.path)
    return {(kind, *each) for each in filters}


async def crawl(start, *, other_sites=()):
    """Return each page that `start` leads to, by address, and each link that leads nowhere.

    A link to another site is never followed, and is broken unless `other_sites` has its host.
    """
    start = URL(start)
    pages, broken, anchors = {}, [], []
    waiting, seen = deque([(start, start)]), _views(start)
    async with aiohttp.ClientSession() as session:
        while waiting:
            source, url = waiting.popleft()
            async with session.get(url, allow_redirects=False) as response:
                is_html = response.content_type == "text/html"
                pages[url] = page = Page(await response.text() if is_html else "")
                if response.status != 200:
                    broken.append(f"{source} links to {url}: {response.status}")
            for link in (url.join(URL(link)) for link in page.links if link != "data:,"):
                target = link.with_fragment(None)
                anchors += [(url, target, link.fragment)] if link.fragment else []
                if link.host in other_sites:
                    continue
                if not link.is_absolute() or link.origin() != start.origin():
                    broken.append(f"{url} links to another site: {link}")
                elif _views(target) - seen:
                    seen |= _views(target)
                    waiting.append((url, target))
    for source, target, anchor in anchors:
        if target in pages and anchor not in pages[target].ids:
            broken.append(f"{source} links to {target}, which has no #{anchor}")
    return pages, broken
