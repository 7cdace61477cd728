"""Takes webhooks into their triggers' queues, on the threads of the requests."""

import hashlib
import hmac
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import compress

from msgspec import Struct, json

from pipec_model.errors import PipecError
from pipec_model.values.data import check_containers
from pipec_model.values.types import JSON
from pipec_runtime.runs.reply import checked
from pipec_runtime.store.events import Event, Firing
from pipec_runtime.triggers.queues import QUEUE_IS_FULL, Server, TriggerQueue
from pipec_runtime.triggers.trigger import ServedTrigger

MAX_WEBHOOK_BYTES = 4 * 2**20
_UNKNOWABLE = secrets.token_bytes(32)


class Credentials(Struct):
    """The values of the headers `Authorization` and `X-Hub-Signature-256`."""

    authorization: bytes
    signature: bytes

    def prove(self, secret: bytes, body: bytes) -> bool:
        """Digests are compared, and both ways are tried, so the time that it takes tells nothing of the secret."""
        scheme, _, token = self.authorization.partition(b" ")
        is_token = hmac.compare_digest(hashlib.sha256(token.strip()).digest(), hashlib.sha256(secret).digest())
        expected = b"sha256=" + hmac.new(secret, body, hashlib.sha256).hexdigest().encode()
        is_signed = hmac.compare_digest(self.signature.lower(), expected)
        return (is_token & (scheme.lower() == b"bearer")) | is_signed


class Webhooks:
    """`server` has a store and a log of its own, since the dispatcher's belong to its thread."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._lock = threading.Lock()
        self._queues: dict[str, list[TriggerQueue]] = {}
        self._syncs_fully = False

    def arm(self, triggers: Iterable[ServedTrigger]) -> None:
        queues: dict[str, list[TriggerQueue]] = {}
        for served_trigger in triggers:
            if served_trigger.trigger.kind == "webhook":
                queues.setdefault(served_trigger.trigger.subject, []).append(TriggerQueue(served_trigger, self._server))
        self._queues = queues
        # Faulty settings are told of when a run is refused for them.
        with suppress(PipecError):
            self._syncs_fully = self._server.options().sync == "full"

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Requests wait meanwhile, so that none is queued under a name that an edit takes away."""
        with self._lock:
            yield

    def close(self) -> None:
        """A later request opens the store again."""
        with self._lock:
            self._server.store.close()

    def receive(self, name: str, credentials: Credentials, body: bytes) -> list[Firing]:
        """Offer the body to each trigger of that name whose secret the sender has. It is stored when this returns.

        Raises `PipecError`, and then nothing is queued, so the sender may try again.
        """
        server, armed = self._server, self._queues
        queues = self._opened_by(name, credentials, body)
        event = Event(
            data=_data_of(body), time=time.time(), cause="sent to the webhook", within=list(map(str, server.roots))
        )
        with self._lock:
            if self._queues is not armed:
                queues = self._opened_by(name, credentials, body)
            if self._syncs_fully:
                server.store.survive_power_loss()
            with server.transaction():
                firings = [queue.offer(event)[1] for queue in queues]
                # One trigger's refusal stays in its history. With several, the others must not keep the event.
                if len(firings) > 1 and any(each.reason == QUEUE_IS_FULL for each in firings):
                    raise _busy(QUEUE_IS_FULL)
        if firings[0].reason == QUEUE_IS_FULL:
            raise _busy(QUEUE_IS_FULL)
        # That one trigger ignores the event must not hide that the one it was meant for did not take it.
        reasons = {each.status: str(each.reason) for each in reversed(firings) if each.status != "ignored"}
        if reasons.keys() == {"refused"}:
            raise PipecError("input_invalid", reasons["refused"])
        if "no_receiver" in reasons and reasons.keys() <= {"no_receiver", "refused"}:
            raise _busy(reasons["no_receiver"])
        return firings

    def _opened_by(self, name: str, credentials: Credentials, body: bytes) -> list[TriggerQueue]:
        """An unknown name, an unset secret and a wrong one get the same work and the same refusal."""
        queues = self._queues.get(name, [])
        keys = [queue.served_trigger.webhook_secret() or _UNKNOWABLE for queue in queues] or [_UNKNOWABLE]
        opened = list(compress(queues, [credentials.prove(key, body) for key in keys]))
        if not opened:
            advice = "send the secret as `Authorization: Bearer SECRET`, or sign the body in `X-Hub-Signature-256`"
            raise PipecError("token_invalid", advice)
        return opened


def _data_of(body: bytes) -> object:
    try:
        check_containers(text := body.decode("utf-8-sig"))
        return checked(json.decode(text.strip() or "null"), JSON, "the body")
    except (ValueError, RecursionError) as error:
        raise PipecError("input_invalid", f"the body must be JSON: {error}") from None


def _busy(reason: str) -> PipecError:
    return PipecError("server_busy", f"{reason}; send it again later")
