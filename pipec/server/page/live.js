// Hearing from the server that something changed.
import { Refusal, request } from "./api.js";

const RETRY_MILLISECONDS = 1000;

/**
 * Calls `changed` on each event, of which one comes on connecting, and `lost` before each new try, until `signal`
 * aborts. A hidden tab does not listen, since a browser opens only six connections to a server.
 */
export function listen(query, signal, changed, lost) {
  let showing = null;
  function follow() {
    showing?.abort();
    showing = new AbortController();
    if (!document.hidden) stream(query, AbortSignal.any([signal, showing.signal]), changed, lost);
  }
  document.addEventListener("visibilitychange", follow, { signal });
  follow();
}

/** Calls that come while `work` is under way share one further call, so an old answer never follows a new one. */
export function oneAtATime(work) {
  let current = Promise.resolve(), queued = null;
  const start = () => {
    queued = null;
    return current = work();
  };
  return () => queued ??= current.then(start, start);
}

async function stream(query, signal, changed, lost) {
  while (!signal.aborted) {
    let cause = null;
    try {
      const response = await request("GET", "/events", { query, signal });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let unfinished = "";
      for (let chunk; !(chunk = await reader.read()).done;) {
        const lines = (unfinished + chunk.value).split("\n");
        unfinished = lines.pop();
        if (lines.some((line) => line.startsWith("event:"))) changed();
      }
    } catch (error) {
      if (error instanceof Refusal) cause = error;
    }
    if (signal.aborted) return;
    lost(cause ?? new Error("The connection to the server is lost. Trying again…"));
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}
