"""The real service's status page, in headless Chromium."""

import asyncio

import pytest

from autoscaler.service.admin.calls import Answer
from autoscaler.service.admin.server import Admin
from autoscaler.service.app import Listeners, Service
from autoscaler.service.config.fleet_file import FleetSource
from autoscaler.service.config.settings import Address
from autoscaler.service.runtime.tasks import background
from tests.support.browser import Tab, chromium
from tests.support.fleets import grant, make_fleet
from tests.support.harness import FAST, delivery, signed
from tests.support.programs import eventually

pytestmark = pytest.mark.heavy

ANY_PORT = Address("127.0.0.1", 0)
PHONE = {"width": 360, "height": 640}
ONE_RUNNER = {
    "clusters": {"a": {"account": "x"}},
    "pools": {"cpu": {"max_runners": 1}},
    "accounts": {"x": {"grants": [grant(1000, "2020-01-01", "2100-01-01")]}},
}
MARKUP = '<img src=x onerror="document.title=1"></bdi><script>document.title=1</script>'


@pytest.fixture
async def browser():
    async with chromium() as browser:
        yield browser


async def fill_the_pool(h):
    (running,) = h.queue(seconds=600)
    await eventually(lambda: running.runner)


async def test_outside_text_stays_text_on_any_screen(harness, browser):
    async with harness(**ONE_RUNNER) as h:
        await fill_the_pool(h)
        jobs = {
            101: {"name": MARKUP, "html_url": "javascript:document.title=1"},
            102: {"name": "safe\u202egnp.exe", "html_url": 'https://github.example/"><b>'},
            103: {"name": "w" * 400},
        }
        for number, fields in jobs.items():
            body = delivery(number=number, **fields)
            body["repository"]["full_name"] = "<i>org</i>/" + "r" * 150
            await h.deliver(**signed(h.github.hook.secret, body))
        await h.post("clusters/a/cordon", pool="cpu", reason=MARKUP)
        tab = await Tab.open(browser, h.service.admin.url, color_scheme="light")
        page = tab.page
        await eventually(lambda: tab.shows("[id='job:103']"))

        names = await page.locator("#jobs .name > bdi, #jobs a > bdi").all_inner_texts()
        assert names == [MARKUP, "safe\ufffdgnp.exe", "w" * 119 + "…"]
        assert MARKUP in await page.inner_text("#clusters")
        assert await page.locator("main :is(img, script, b), #jobs i").count() == 0
        links = await page.locator("#jobs .name a").all()
        assert [await link.get_attribute("href") for link in links] == [jobs[102]["html_url"]]

        colours = "(({color, backgroundColor}) => [color, backgroundColor])"
        light = await page.evaluate(f"{colours}(getComputedStyle(document.body))")
        await page.emulate_media(color_scheme="dark")
        dark = await page.evaluate(f"{colours}(getComputedStyle(document.body))")
        assert len({*light, *dark}) == 4

        await page.set_viewport_size(PHONE)
        for view in ("", "?pool=cpu", "?show=pools"):
            await page.goto(f"{h.service.admin.url}/{view}")
            assert not await tab.scrolls_sideways(), view
        assert (tab.errors, tab.outside_requests) == ([], [])


async def test_it_updates_and_leaves_the_reader_where_they_were(harness, browser):
    async with harness(**ONE_RUNNER) as h:
        await fill_the_pool(h)
        first, second, third = h.queue(3)
        tab = await Tab.open(browser, h.service.admin.url, viewport=PHONE)
        page, row = tab.page, f"[id='job:{second.id}']"
        await eventually(lambda: tab.shows(f"[id='job:{third.id}']", "number 3"))
        await page.click(f"{row} summary")
        await page.locator("#as-of").evaluate("time => getSelection().selectAllChildren(time)")
        await page.evaluate("scrollTo(0, 300)")
        selected = await page.inner_text("#as-of")
        await asyncio.sleep(1.1)  # so that the service's clock reads differently

        h.world.cancel(first)
        await eventually(lambda: tab.shows(row, "number 1"))

        assert await page.locator(f"[id='job:{first.id}']").count() == 0
        assert await page.locator(f"{row} details[open] summary:focus").count() == 1
        assert await page.evaluate("[scrollY, String(getSelection())]") == [300, selected]
        assert await tab.shows("header", "but for the selected text")
        await page.evaluate("getSelection().empty()")
        await eventually(lambda: tab.shows(f"#as-of:not(:text-is('{selected}'))"))
        assert (tab.errors, tab.outside_requests) == ([], [])


async def test_it_says_when_it_is_out_of_date_and_recovers(store, valkey, browser, monkeypatch):
    async def starting(admin, call):
        return Answer.refusal(503, "the service is still starting.")

    listeners = Listeners(ANY_PORT, ANY_PORT, lambda target: ["secret"], "token")
    service = Service(FleetSource(make_fleet()), store, None, listeners, FAST)
    login = {"http_credentials": {"username": "", "password": "token"}}
    real, answers = Admin.answer, [starting]
    monkeypatch.setattr(Admin, "answer", lambda admin, call: answers[-1](admin, call))
    async with background({"service": service.run}), service.listening() as (_, admin):
        tab = await Tab.open(browser, admin.url, **login)
        assert await tab.shows("#trouble", "The service is still starting.")

        answers.append(real)
        await eventually(lambda: tab.shows("#observing"))
        plain = await Tab.open(browser, admin.url, java_script_enabled=False, **login)
        assert await plain.page.is_visible("[id='pool:cpu']")
        assert await plain.page.locator("meta[http-equiv=refresh]").count() == 1
        await plain.page.close()

        answers.append(starting)
        await eventually(lambda: tab.shows("#contact", "still starting. What you see is from"))
        assert await tab.page.is_visible("[id='pool:cpu']")

        answers.append(real)
        valkey.kill()
        await eventually(lambda: tab.shows("#stale", "out of date"))
        assert await tab.page.is_hidden("#contact")

    await eventually(lambda: tab.shows("#contact", "cannot be reached"))
