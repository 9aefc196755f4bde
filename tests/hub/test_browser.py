"""A grower's corrections in Chromium, at a phone's width, on a hub whose clock the test moves."""

import os
import shutil
import socket
from threading import Thread

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from leafwatch.hub.days import HOUR
from tests.support.dashboard import PASSWORD
from tests.support.hubs import leaf, observation
from tests.support.models import leaf_jpeg
from tests.support.needs import missing

NASTY = '=cmd|"<img src=x onerror=alert(1)>'
WIDTH, HEIGHT = 360, 640


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium") or missing("chromium is not installed")
    with sync_playwright() as playwright:
        home = {"XDG_CONFIG_HOME": str(tmp_path_factory.mktemp("chromium"))}
        yield playwright.chromium.launch(executable_path=program, env=os.environ | home)


@pytest.fixture
def page(browser, dashboard):
    """Logged in. It must ask nobody but the hub, and meet no error but a refused form."""
    listener, faults = socket.create_server(("127.0.0.1", 0)), []
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    server = uvicorn.Server(uvicorn.Config(dashboard.app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    (thread := Thread(target=server.run, args=[[listener]])).start()
    page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, base_url=url)
    page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
    page.on("console", lambda said: said.type == "error" and "400" not in said.text and faults.append(said.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.request.post("/login", form={"password": PASSWORD}, max_redirects=0)
    yield page
    page.close()
    server.should_exit = True
    thread.join()
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_the_first_screen_says_what_is_worse_and_who_needs_a_visit_and_large_text_fits(page, dashboard):
    for sick in (0, 5):
        dashboard.pass_days(7)
        for name in "abcde":
            dashboard.show(*(leaf(f"{sick}-{n}", *["rust"] * (n < sick)) for n in range(6)), station=name)
            dashboard.status(f"gone-{name}", online=False)
    dashboard.send(observation(1, None, station="fogged", status="unusable", reason=NASTY, at=dashboard.now))
    page.goto("/")
    expect(page.locator("#worse li").first).to_contain_text("5 of 6 leaves: rust 5")
    last = page.locator("#visits li").last.bounding_box()
    assert last["y"] + last["height"] <= HEIGHT
    expect(page.locator(".tile", has_text="fogged")).to_contain_text(NASTY)

    for path in ("/", "/station/a", dashboard.block("a"), "/review", "/leaf?id=a:5-0", "/scout", "/alerts", "/export"):
        page.goto(path)
        for size in ("100%", "200%"):
            page.evaluate(f"document.documentElement.style.fontSize = '{size}'")
            widest = (
                "Math.max(...[...document.querySelectorAll('nav a')].map(tab => tab.getBoundingClientRect().right))"
            )
            assert page.evaluate(f"Math.max(document.documentElement.scrollWidth, {widest})") <= WIDTH, (path, size)


def test_a_mislabel_is_put_right_after_midnight_and_then_undone(page, dashboard):
    dashboard.clock.advance(11.9 * HOUR)
    photo = dashboard.show(leaf(1, "rust", severity=6), leaf(2, "rust", severity=3), photo_size=(640, 480))
    dashboard.picture(photo, "thumbnail", leaf_jpeg(0))
    page.goto("/review")
    page.locator("input[value='north-1:s1:1']").check()
    page.get_by_role("link", name="Larger").first.click()
    expect(page.get_by_role("status")).to_contain_text("The full photo will be fetched")
    page.get_by_role("link", name="Review").click()
    press(page, "Diseased")
    expect(page.locator(".actions")).to_contain_text("Type the disease's name")
    page.get_by_label("Disease", exact=True).fill("Scab")
    dashboard.clock.advance(HOUR)  # the page stays open past midnight, and the leaf is photographed again
    dashboard.show(leaf(1, "rust", severity=6))
    press(page, "Diseased")
    expect(page.get_by_role("status")).to_contain_text("Saved 1 leaf")
    assert dashboard.table("leaves", "day", "diseases")[:2] == [("2026-06-01", "Scab"), ("2026-06-02", "Scab")]

    page.get_by_role("link", name="Reviewed 1").click()
    page.get_by_role("link", name="History").click()
    page.locator("input[value='north-1:s1:2']").check()
    page.get_by_role("button", name="Healthy").dblclick()
    expect(page.locator("#reviews li")).to_contain_text(["healthy", "Scab"])
    expect(page.locator(".leaf .badge")).to_have_text(["healthy"] * 2)
    assert (len(dashboard.table("reviews")), dashboard.outbreaks()) == (2, {})
    press(page, "Undo")
    expect(page.locator(".leaf .badge")).to_have_text(["Scab"] * 2)
    assert list(dashboard.outbreaks()) == ["Scab in north-1"]


def test_a_block_is_named_a_move_is_corrected_across_midnight_and_a_visit_is_deleted(page, dashboard):
    for _ in range(2):
        dashboard.clock.advance(11 * HOUR)
        dashboard.show(leaf(1, "rust", severity=5), photos=6)
    page.goto("/station/north-1")
    page.get_by_label("Which block does it stand in?").fill("坡 / <1> & ?")
    press(page, "Save block")
    page.get_by_label("It has moved to").fill("West")
    press(page, "Save move")
    page.locator("#places summary", has_text="West").click()
    page.get_by_label("Since").fill("2026-06-03T00:00")
    press(page, "Correct")
    expect(page.locator("#places")).to_contain_text("That is still to come.")
    page.get_by_label("Since").fill("2026-06-02T00:00")
    press(page, "Correct")
    expect(page.get_by_role("status")).to_contain_text("6 photos went to another block")
    assert dashboard.table("progress", "block", "day") == [("West", "2026-06-02"), ("坡 / <1> & ?", "2026-06-01")]
    page.get_by_label("Note").fill(NASTY)
    page.get_by_role("button", name="Add").dblclick()
    page.get_by_role("link", name="West").click()
    expect(page.locator("#notes li")).to_contain_text([NASTY])

    page.get_by_role("link", name="Scout this block").click()
    photos = [leaf_jpeg(0), leaf_jpeg(1), leaf_jpeg(2, "healthy"), b"not a photo"]
    files = [{"name": f"{number}.jpg", "mimeType": "image/jpeg", "buffer": one} for number, one in enumerate(photos)]
    page.get_by_label("photos").set_input_files(files)
    press(page, "Diagnose")
    for said in ("67% with symptoms", "likely 21–94%", "2 of 3 leaves", "3.jpg: not a JPEG"):
        expect(page.locator("main")).to_contain_text(said, timeout=60_000)
    press(page, "Delete this visit…")
    press(page, "Delete")
    expect(page.get_by_role("status")).to_have_text("Deleted.")
    assert "_scout" not in dashboard.get("/export/leaves.csv").text
    press(page, "Log out")
    page.goto("/")
    expect(page.get_by_label("Password")).to_be_visible()
