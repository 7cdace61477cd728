"""A live run's side of the mail: it notices replies and stop requests, and sends the run's own signals."""

from pipec_runtime.scheduler.messages import Event, SendSignal, SignalSent
from pipec_runtime.store import Store, mail
from pipec_runtime.store.runs import StoredRun

LOOK_EVERY = 0.05


class Mailbox:
    def __init__(self, store: Store, run: StoredRun) -> None:
        self._store = store
        self._run = run
        self._next_look = 0.0
        self._version: int | None = None
        # Other runs that a signal has woken, which may have no process.
        self.woken: list[str] = []

    def expect_mail(self) -> None:
        """SQLite reports only the commits of other connections, so say when one of our own may have left mail."""
        self._next_look, self._version = 0.0, None

    def collect(self, now: float) -> list[Event]:
        if self._next_look - LOOK_EVERY <= now < self._next_look:
            return []
        self._next_look = now + LOOK_EVERY
        ((version,),) = self._store.query("PRAGMA data_version")
        changed, self._version = version != self._version, version
        return self._read() if changed else []

    def collect_all(self) -> list[Event]:
        """Under the write lock, so that a reply is either among these or is refused for coming later."""
        with self._store.transaction():
            return self._read()

    def send(self, signal: SendSignal, now: float) -> SignalSent:
        waiter = mail.longest_waiter(self._store, now, signal.name, signal.key)
        if waiter is not None:
            mail.give_reply(self._store, waiter, mail.Reply(f"{signal.step} of run {self._run.id}", signal.data))
            if waiter.run_id == self._run.id:
                self.expect_mail()
            else:
                self.woken.append(waiter.run_id)
        return SignalSent(signal.step, waiter is not None)

    def _read(self) -> list[Event]:
        return [*mail.replies_for(self._store, self._run.number), *mail.take_stops(self._store, self._run.number)]
