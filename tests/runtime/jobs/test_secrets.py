import json
import subprocess

import pytest

from pipec_runtime.jobs.secrets import Secrets

RANDOM = "Zq81LmTTv0Xk93bbWe7Hc5Ra"
KEY_FILE = f"-----BEGIN KEY-----\n{RANDOM}\n-----END KEY-----"
ACCOUNT = json.dumps({"project": "weather-station-20431", "key": KEY_FILE})
SECRETS = ["""p4's$ "w0rd"/!x9\\z""", "correct horse battery staple", KEY_FILE, ACCOUNT]
PRINTERS = [
    'echo "$KEY"',
    "echo $KEY",
    'printf "%s\\n" $KEY',
    'printf %q "$KEY"',
    'set -x; : "$KEY"',
    "declare -p KEY",
]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_caught_however_it_is_split_or_quoted(secret):
    secrets = Secrets(["KEY"], {"KEY": secret})
    texts = [json.dumps(secret), json.dumps(json.dumps(secret)), json.dumps(secret).replace("/", "\\/"), repr(secret)]
    for printer in PRINTERS:
        ran = subprocess.run(["/bin/bash", "-fc", printer], env={"KEY": secret}, capture_output=True, text=True)
        texts.append(ran.stdout + ran.stderr)
    for text in texts:
        assert secrets.objection(text, "it") and secrets.objection(text.splitlines(), "it"), text
        assert not any(part in secrets.mask(text) for part in (RANDOM, "w0rd", "battery")), text


def test_of_a_document_only_the_telling_parts_are_refused_on_their_own():
    secrets = Secrets(["KEY", "LOGIN"], {"KEY": ACCOUNT, "LOGIN": "[production]\npassword=tulips4u"})
    assert secrets.objection({"key": RANDOM}, "it") and secrets.objection(["password=tulips4u"], "it")
    assert not secrets.objection(["weather-station-20431", "-----BEGIN KEY-----", "production"], "it")


def test_numbers_that_only_resemble_a_secret_pass():
    secrets = Secrets(["HOST", "PIN"], {"HOST": "10.0.0.12", "PIN": "12345678"})
    assert not secrets.objection([10, 0, 0, 12, 1234, 5678], "it")
