"""`outlay run` around real programs."""

import json
import os
import pty
import signal
import subprocess
import sys
from decimal import Decimal

import pytest

from harness import PROVIDER_KEY, at_once, call, wait_until
from harness.programs import binary, clean_environment

SPENDER = """
import itertools, openai
client = openai.OpenAI()
for number in itertools.count():
    client.chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": f"Say more, {number}."}])
"""
THREE_SDKS = """
import anthropic, openai
from google import genai
openai.OpenAI().responses.create(model="gpt-6.2-sol", input="Hello")
greeting = [{"role": "user", "content": "Hello"}]
anthropic.Anthropic().messages.create(model="claude-sonnet-5-6", max_tokens=99, messages=greeting)
client = genai.Client()
client.models.generate_content(model="gemini-4-hydrogen", contents="Hello")
"""


@pytest.fixture
def environment(provider, tmp_path):
    """A shell with provider keys, and no gateway running."""
    variables = clean_environment(tmp_path) | {"TMPDIR": str(tmp_path)}
    for name, key, path in [("OPENAI", "OPENAI", "/v1"), ("ANTHROPIC", "ANTHROPIC", ""), ("GOOGLE", "GEMINI", "")]:
        variables |= {f"{key}_API_KEY": PROVIDER_KEY, f"OUTLAY_{name}_BASE_URL": provider.url + path}
    return variables


def command(*arguments):
    return [str(part) for part in (binary("outlay"), "run", *arguments)]


def run(environment, *arguments, **options):
    return subprocess.run(
        command(*arguments), env=environment, capture_output=True, text=True, timeout=120, check=False, **options
    )


def python(source):
    return ["--", sys.executable, "-c", source]


def test_an_endless_script_stops_at_the_budget_with_a_bill(environment, provider, tmp_path):
    provider.behave(output_tokens=4000)
    result = run(environment, "--usd", "1", "--bill", tmp_path / "bill.json", *python(SPENDER))
    task = json.loads((tmp_path / "bill.json").read_text())["tasks"][0]
    assert Decimal("0.95") < Decimal(task["used"]["usd"]) == provider.billed <= 1
    bill = result.stderr.partition("outlay: Spent")[2]
    assert all(text in bill for text in (f"of $1 in {provider.call_count} calls", "gpt-4o", "Stopped: The limit of $1"))
    assert result.returncode == 1
    assert not list(tmp_path.glob("outlay-run-*")), "the run's store is left behind"


def test_the_three_sdks_find_the_gateway_by_themselves(environment, provider):
    result = run(environment, "--usd", "1", *python(THREE_SDKS))
    assert (result.returncode, provider.call_count) == (0, 3), result.stderr
    assert "WARN" not in result.stderr


def test_it_sets_no_bound_that_was_not_asked_for(environment, provider, tmp_path):
    run(environment, "--usd", "50", "--bill", tmp_path / "bill.json", "true")
    left = json.loads((tmp_path / "bill.json").read_text())["tasks"][0]["left"]
    assert (left["usd"], left["steps"] > 10**12, left["seconds"] > 365 * 86_400) == ("50", True, True)
    assert "3 steps" in run(environment, "--usd", "50", "--steps", "3", *python(SPENDER)).stderr
    assert provider.call_count == 3


def test_no_provider_key_or_admin_token_reaches_the_program(environment):
    secrets = {"GOOGLE_API_KEY": "google-" + "k" * 20, "OUTLAY_ADMIN_TOKEN": "admin-" + "k" * 20}
    shown = run(environment | secrets | {"MY_COPY": PROVIDER_KEY, "EDITOR": "vi"}, "--usd", "1", "env").stdout
    assert not [secret for secret in (PROVIDER_KEY, *secrets.values()) if secret in shown]
    assert "EDITOR=vi" in shown


def test_input_output_and_exit_status_pass_through(environment):
    result = run(environment, "--usd", "1", "--", "sh", "-c", 'cat; echo "$0"; exit 7', "--usd", input="typed\n")
    assert (result.stdout, result.returncode) == ("typed\n--usd\n", 7)
    assert run(environment, "--usd", "1", "--", "sh", "-c", "kill -9 $$").returncode == 137
    missing = run(environment, "--usd", "1", "no-such-program")
    assert (missing.returncode, "cannot run no-such-program" in missing.stderr) == (127, True)


COUNTS_SIGNALS = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", os.isatty(0), flush=True)
while (received := signal.sigwaitinfo(wanted)).si_signo != signal.SIGTERM:
    print(signal.Signals(received.si_signo).name, flush=True)
"""


def test_signals_reach_the_program(environment):
    arguments = command("--usd", "1", *python(COUNTS_SIGNALS))
    with subprocess.Popen(
        arguments, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "SIGINT\n"
        process.terminate()
        assert process.wait(60) == 0


def test_a_program_under_nohup_outlives_a_hang_up(environment):
    arguments = ["nohup", *command("--usd", "1", "--", "sh", "-c", "kill -HUP $$; echo alive")]
    result = subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=120, check=False)
    assert (result.stdout, result.returncode) == ("alive\n", 0)


def test_the_program_has_the_terminal_and_gets_each_ctrl_c_once(environment):
    screen, terminal = pty.openpty()
    arguments = ["setsid", "--ctty", *command("--usd", "1", *python(COUNTS_SIGNALS))]
    with subprocess.Popen(arguments, env=environment, stdin=terminal, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready True\n"
        os.write(screen, b"\x03")
        assert process.stdout.readline() == "SIGINT\n"
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "SIGUSR1\n"
        process.terminate()
        assert (process.stdout.read(), process.wait(60)) == ("", 0)
    for descriptor in (screen, terminal):
        os.close(descriptor)


def test_several_runs_go_on_at_once_each_with_its_own_budget(environment, provider):
    results = at_once(3, lambda _: run(environment, "--usd", "1", "--steps", "2", *python(SPENDER)))
    assert (["in 2 calls" in result.stderr for result in results], provider.call_count) == ([True] * 3, 6)


def test_a_nested_run_is_a_sub_task_that_cannot_widen(environment, provider):
    inner = command("--usd", "50", "--type", "inner", *python(SPENDER))
    result = run(environment, "--usd", "1", "--steps", "4", "--", *inner)
    assert (provider.call_count, result.stderr.count("of $1 in 4 calls"), "task inner" in result.stderr) == (4, 2, True)


def test_a_nested_run_that_lost_the_token_gets_no_budget_of_its_own(gateway, tmp_path):
    gateway.principal("default", usd="10")
    admin_token = f"OUTLAY_ADMIN_TOKEN={gateway.environment['OUTLAY_ADMIN_TOKEN']}"
    inner = command("--usd", "5", "touch", tmp_path / "ran")
    result = run(gateway.environment, "--usd", "1", "--", "env", "-u", "OUTLAY_KEY", admin_token, *inner)
    assert ("inside another run" in result.stderr, (tmp_path / "ran").exists()) == (True, False)


def test_a_running_gateway_is_used_and_the_token_dies_with_the_run(gateway, provider):
    gateway.principal("team", usd="10", task={"steps": 2})
    result = run(gateway.environment, "--usd", "1", "--principal", "team", *python(SPENDER))
    assert "in 2 calls" in result.stderr
    assert gateway.spent("team") == provider.billed > 0
    token = run(gateway.environment, "--usd", "1", "--principal", "team", "printenv", "OPENAI_API_KEY").stdout.strip()
    assert gateway.call(token, call()).refusal == "task_ended"
    assert "--principal" in run(gateway.environment, "--usd", "1", "true").stderr


def test_a_key_for_a_gateway_elsewhere_is_enough(gateway, provider, key, tmp_path):
    environment = clean_environment(tmp_path) | {"OUTLAY_URL": gateway.url, "OUTLAY_KEY": key}
    assert key not in run(environment, "--usd", "1", "env").stdout
    run(environment, "--usd", "1", "--steps", "1", *python(SPENDER))
    wait_until(lambda: gateway.spent("team") == provider.billed > 0, "the key's principal has paid")


def test_with_no_gateway_and_no_key_the_program_is_not_started(tmp_path):
    result = run(clean_environment(tmp_path), "--usd", "1", "touch", tmp_path / "ran")
    assert (result.returncode, "OPENAI_API_KEY" in result.stderr, (tmp_path / "ran").exists()) == (1, True, False)
