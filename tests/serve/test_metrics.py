"""/metrics, as Prometheus's own client reads it."""

import requests
from machine import bearer
from prometheus_client.openmetrics.exposition import CONTENT_TYPE_LATEST
from prometheus_client.openmetrics.parser import text_string_to_metric_families

SEND = {"method": "POST", "route": "/v1/agents/{name}/messages"}


def scrape(url, token):
    response = requests.get(f"{url}/metrics", headers=bearer(token))
    assert response.headers["content-type"] == CONTENT_TYPE_LATEST
    families = text_string_to_metric_families(response.text)
    samples = [sample for family in families for sample in family.samples]

    def value(name, **labels):
        (found,) = (it for it in samples if (it.name, it.labels) == (f"drift_guard_{name}", labels))
        return found.value

    return value


def test_a_server_that_has_had_no_request_can_be_scraped(url, token):
    assert scrape(url, token)("store_up") == 1


def test_requests_and_fates_are_counted(machine, url, token):
    messages = f"{url}/v1/agents/coder/messages"
    for text in ("one", "two"):
        requests.post(messages, json={"text": text}, headers=bearer(token))
    requests.post(messages, json={"text": "no token"})
    requests.delete(f"{messages}/1", headers=bearer(token))
    requests.request("REPORT", f'{url}/no"such\\route')
    machine.run("drift-guard", "send", "coder", "not by HTTP", "--from", "pm")

    for _ in range(2):
        value = scrape(url, token)
        assert value("http_requests_total", **SEND, status="200") == 2
        assert value("http_requests_total", **SEND, status="401") == 1
        assert value("http_requests_total", method="other", route="other", status="404") == 1
        assert value("http_request_seconds_count", **SEND) == 3
        assert value("messages_total", fate="pending") == 3
        assert value("messages_total", fate="cancelled") == 1
        assert value("event_gaps_total") == 0
