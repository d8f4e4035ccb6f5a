"""The live page of ``serve``, and the hosts that it answers."""

import asyncio
import socket
import threading

import pytest
from support import page_text, sample

import streamscore as ss

httpx = pytest.importorskip("httpx")
serve = pytest.importorskip("streamscore.cli.serve")
from streamscore.cli.config import Config  # noqa: E402
from streamscore.cli.hosts import Hosts  # noqa: E402


@pytest.fixture
def join(tmp_path):
    with ss.LabelJoin(tmp_path / "labels.db", ss.Monitor(ss.BinaryMetrics())) as join:
        yield join


def client_of(tmp_path):
    alert = {"metric": "roc_auc", "window": "1h", "floor": 0.95, "by_group": True}
    app = serve.Server(str(tmp_path / "labels.db"), Config({}, [alert])).app()
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1")


def test_the_page_has_alerts_and_join_counts_and_is_made_afresh_only_in_time(
    join, tmp_path, monkeypatch
):
    async def read_twice(client):
        first = (await client.get("/")).text
        join.log_predictions(f"late {join.counts().waiting_predictions}", 0.5)
        return first, (await client.get("/", headers={"accept-encoding": "identity"})).text

    join.log_rows(range(400), *sample("binary", 400), group="fr")
    first, second = asyncio.run(read_twice(client_of(tmp_path)))
    assert first == second
    assert "labels.db 400 rows" in page_text(first)
    assert "Alert roc_auc_1h_by_group is firing for fr." in page_text(first)
    assert "Joined 400 Waiting predictions 0" in page_text(first)
    assert str(tmp_path) not in first

    monkeypatch.setattr(serve, "_PAGE_SECONDS", 0)
    monkeypatch.setattr(serve, "_REST_PER_WORK", 0)
    assert "Waiting predictions 2" in page_text(asyncio.run(read_twice(client_of(tmp_path)))[1])


def test_readers_who_wait_for_a_page_hold_up_no_scrape(join, tmp_path, monkeypatch):
    began, may_end, pages = threading.Event(), threading.Event(), []

    def slow_page(*arguments, **options):
        began.set()
        assert may_end.wait(60)
        pages.append(ss.Page("", "a page"))
        return pages[-1]

    async def scrape_meanwhile(client):
        readers = [asyncio.create_task(client.get("/")) for _ in range(100)]
        await asyncio.to_thread(began.wait, 60)
        scrape = await asyncio.wait_for(client.get("/metrics"), 30)
        may_end.set()
        return scrape.text, {answer.text for answer in await asyncio.gather(*readers)}

    monkeypatch.setattr(serve, "page", slow_page)
    metrics, answers = asyncio.run(scrape_meanwhile(client_of(tmp_path)))
    assert "streamscore_rows_total" in metrics
    assert (answers, len(pages)) == ({"a page"}, 1)


def test_a_store_that_is_down_is_tried_once_for_all_readers_and_then_again(
    join, tmp_path, monkeypatch
):
    tries = []

    def down_at_first(*arguments, **options):
        tries.append(arguments)
        if len(tries) == 1:
            raise TimeoutError
        return ss.Page("", "a page")

    async def read(client):
        answers = await asyncio.gather(*(client.get("/") for _ in range(8)))
        assert {(a.status_code, a.headers["refresh"]) for a in answers} == {(503, "1")}
        await asyncio.sleep(1.1)
        assert (await client.get("/")).text == "a page"

    monkeypatch.setattr(serve, "page", down_at_first)
    monkeypatch.setattr(serve, "_FAILURE_SECONDS", 1)
    asyncio.run(read(client_of(tmp_path)))
    assert len(tries) == 2


@pytest.mark.parametrize(
    ("header", "on_loopback", "on_a_network"),
    [
        ("localhost:9464", True, True),
        ("LOCALHOST.", True, True),
        ("127.0.0.1:9464", True, True),
        ("[::1]:9464", True, True),
        ("bound.test:9464", True, True),
        ("metrics.test", True, True),
        ("pod.cluster.test:80", True, True),
        ("192.0.2.7:9464", False, True),
        ("[2001:db8::7]", False, True),
        ("this-machine", False, True),
        ("elsewhere.test", False, False),
        ("localhost.elsewhere.test", False, False),
        ("127.0.0.1.elsewhere.test", False, False),
        ("localhost:80@elsewhere.test", False, False),
        ("", False, False),
    ],
)
def test_only_known_names_are_answered(header, on_loopback, on_a_network, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "This-Machine")
    for address, expected in (("127.0.0.1", on_loopback), ("0.0.0.0", on_a_network)):
        hosts = Hosts("bound.test", address, ["Metrics.test:9464", "*.cluster.test"])
        assert hosts.allows(header) == expected


def test_a_url_is_no_host_name():
    with pytest.raises(ValueError, match="--allow-host takes a name"):
        Hosts("localhost", "127.0.0.1", ["http://metrics.test"])


def test_an_exporter_on_a_network_answers_to_any_name_unless_some_are_given():
    assert Hosts.for_scrapers("0.0.0.0", "0.0.0.0", []).allows("scorer:9464")
    assert not Hosts.for_scrapers("0.0.0.0", "0.0.0.0", ["metrics"]).allows("scorer:9464")
    assert not Hosts.for_scrapers("127.0.0.1", "127.0.0.1", []).allows("scorer:9464")
