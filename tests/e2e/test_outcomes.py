"""What a call is charged when the client leaves, the provider fails, or the gateway stops."""

import signal
import socket
from decimal import Decimal

import pytest

from harness import at_once, call, in_background, wait_until
from harness.programs import free_port


def test_hanging_up_before_the_first_byte_costs_the_reported_usage(gateway, provider, key, dialect, stream):
    provider.behave(pause_after=0)
    with gateway.open(key, call(dialect, stream=stream)) as reply:
        provider.wait_for_calls(1)
        reply.hang_up_and_wait()
    provider.open_gate()
    assert gateway.spent("team") == provider.billed > 0


@pytest.mark.parametrize("events_read", [1, 3])
def test_hanging_up_during_a_stream_costs_the_reported_usage(gateway, provider, key, dialect, events_read):
    provider.behave(pause_after=events_read, events=4 if dialect == "gemini" else 1)
    with gateway.open(key, call(dialect, stream=True)) as reply:
        for _ in range(events_read):
            assert reply.next_event()
    provider.open_gate()
    receipt = gateway.receipt(reply)
    assert (receipt["state"], receipt.cost) == ("settled", provider.billed)


@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_the_providers_own_refusal_is_relayed_and_free(gateway, provider, key, dialect, status):
    provider.behave(fault={"status": status})
    reply = gateway.call(key, call(dialect))
    assert (reply.status, reply.message) == (status, "simulated failure")
    assert (gateway.receipt(reply)["state"], gateway.spent("team"), provider.call_count) == ("released", 0, 1)


def test_an_error_page_from_something_in_between_costs_the_hold(gateway, provider, key):
    provider.reply_with("<html>504 Gateway Time-out</html>", status=504)
    receipt = gateway.receipt(gateway.call(key, call()))
    assert (receipt["state"], receipt.cost) == ("estimated", receipt.held)


def test_a_call_that_could_not_be_sent_is_free(new_gateway):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", free_port()))
        gateway = new_gateway(provider_url=f"http://127.0.0.1:{not_listening.getsockname()[1]}").start()
        assert gateway.call(gateway.principal("team", usd="1"), call()).status == 502
    assert gateway.spent("team") == 0


def test_a_connection_lost_before_the_reply_costs_the_hold_and_is_not_resent(gateway, provider, key):
    assert gateway.call(key, call()).status == 200  # Leaves a pooled connection, which a client library might retry.
    provider.behave(fault={"break_after": 0})
    reply = gateway.call(key, call())
    receipt = gateway.receipt(reply)
    assert (reply.status, receipt["state"], receipt.cost, provider.call_count) == (502, "estimated", receipt.held, 2)


@pytest.mark.parametrize("fault", ["break_after", "close_after"])
def test_a_stream_without_its_end_is_broken_for_the_client_and_costs_the_hold(gateway, provider, key, dialect, fault):
    provider.behave(fault={fault: 2})
    reply = gateway.call(key, call(dialect, stream=True))
    receipt = gateway.receipt(reply)
    assert (reply.broken, receipt["state"], receipt.cost) == (True, "estimated", receipt.held)


def test_a_stream_that_ends_in_an_error_event_is_estimated_below_the_hold(gateway, provider, key, dialect):
    provider.behave(fault={"error_event_after": 2})
    reply = gateway.call(key, call(dialect, stream=True, limit=128_000, model=None if dialect != "chat" else "gpt-5"))
    receipt = gateway.receipt(reply)
    assert "simulated failure" in reply.text
    assert receipt["state"] == "estimated"
    assert provider.billed <= receipt.cost < receipt.held


def test_an_outage_does_not_burn_the_budget(gateway, provider, key):
    provider.behave(fault={"break_after": 0})
    replies = [gateway.call(key, call()) for _ in range(30)]
    assert 429 in [reply.status for reply in replies]
    assert provider.call_count < 20


def test_a_stream_that_goes_silent_for_good_is_ended_and_costs_the_hold(new_gateway, provider):
    gateway = new_gateway(settings='timeouts.idle = "1s"').start()
    provider.behave(pause_after=2)
    reply = gateway.call(gateway.principal("team", usd="1"), call("messages", stream=True))
    receipt = gateway.receipt(reply)
    assert (reply.broken, receipt["state"], receipt.cost) == (True, "estimated", receipt.held)


def test_sigterm_lets_calls_finish_and_admits_no_more(gateway, provider, key):
    provider.behave(pause_after=1)
    with gateway.open(key, call(stream=True)) as reply:
        reply.next_event()
        exit_status = in_background(gateway.stop)
        wait_until(lambda: not gateway.is_ready(), "the gateway is draining")
        assert gateway.call(key, call()).status in (0, 503)
        provider.open_gate()
        assert reply.finish().text.endswith("data: [DONE]\n\n")
    assert exit_status.result() == 0
    receipt = gateway.start().receipt(reply)
    assert (receipt["state"], receipt.cost, provider.call_count) == ("settled", provider.billed, 1)


def test_sigterm_waits_for_the_usage_of_a_call_whose_client_has_left(gateway, provider, key):
    provider.behave(pause_after=1)
    with gateway.open(key, call(stream=True)) as reply:
        reply.next_event()
    exit_status = in_background(gateway.stop)
    wait_until(lambda: not gateway.is_ready(), "the gateway is draining")
    provider.open_gate()
    assert exit_status.result() == 0
    assert gateway.start().spent("team") == provider.billed


@pytest.mark.parametrize("events_sent", [0, 2])
def test_kill_9_leaves_an_estimated_charge_of_the_whole_hold(gateway, provider, key, events_sent):
    provider.behave(pause_after=events_sent)
    with gateway.open(key, call(stream=True)):
        provider.wait_for_calls(1)
        held = gateway.limit("team").held
        gateway.kill()
    assert gateway.start().spent("team") == held > provider.billed


def test_restarts_neither_lose_nor_repeat_spend(gateway, provider, key):
    reply = gateway.call(key, call())
    assert gateway.spent("team") == provider.billed
    for how in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
        gateway.stop(how)
        assert gateway.start().spent("team") == gateway.receipt(reply).cost == provider.billed


def test_a_stop_turns_waiting_calls_away_and_finishes_those_in_flight(gateway, provider):
    key = gateway.principal("team", limits=[{"usd": "1", "per": "total"}], max_in_flight=1)
    provider.behave(pause_after=0)
    with gateway.open(key, call()) as first:
        provider.wait_for_calls(1)
        with gateway.open(key, call()) as waiting:
            assert gateway.get(key, "/v1/models").status == 200
            stopping = in_background(gateway.stop)
            assert (waiting.finish().status, waiting.finish().refusal) == (503, "shutting_down")
        provider.open_gate()
        assert (first.finish().status, stopping.result()) == (200, 0)
    assert (gateway.start().spent("team"), provider.call_count) == (provider.billed, 1)


def test_the_cap_holds_across_stops_under_load(gateway, provider):
    provider.behave(output_tokens=None, delay_ms=20)
    cap = Decimal(3)
    key = gateway.principal("team", usd=str(cap))

    def spend_until_stopped(_):
        while (reply := gateway.call(key, call())).status == 200 and not reply.broken:
            assert provider.billed <= cap

    for how in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        calls_before = provider.call_count
        load = in_background(lambda: at_once(8, spend_until_stopped))
        wait_until(lambda load=load, before=calls_before: load.done() or provider.call_count > before + 20, "loaded")
        gateway.stop(how)
        load.result()
        assert gateway.start().spent("team") >= provider.billed
    at_once(8, spend_until_stopped)
    assert provider.billed <= gateway.spent("team") <= cap
    assert gateway.spent("team") > cap - Decimal("0.02")
