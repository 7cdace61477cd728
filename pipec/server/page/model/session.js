// The token. Each tab keeps it until it is closed, and passes it to the page's other tabs: so a link that opens in a
// new tab works at once, and opening a restarted server's new address brings the old tabs back too.
import { redraw } from "../ui/dom.js";

const tabs = new BroadcastChannel("token");

export const session = {
  token: sessionStorage.getItem("token"),
  wasRefused: false,
};

/**
 * The token in a printed address, or else the text itself.
 * @param {string} text
 */
export function tokenIn(text) {
  const printed = text.match(/#token=(\S+)/)?.[1];
  return printed ? decodeURIComponent(printed) : text.trim();
}

/** @param {string} token */
export function connect(token) {
  use(token);
  tabs.postMessage({ offered: token });
}

/** @param {string | null} token The one that the server refused, which a newer one may have replaced since. */
export function refused(token) {
  if (token === null || token !== session.token) return;
  Object.assign(session, { token: null, wasRefused: true });
  sessionStorage.removeItem("token");
  tabs.postMessage({ refused: token });
  redraw();
}

/** @param {string} token */
function use(token) {
  Object.assign(session, { token, wasRefused: false });
  sessionStorage.setItem("token", token);
  redraw();
}

// A tab offers a token, or asks for any other than the one that was refused.
tabs.onmessage = ({ data }) => {
  if (data.offered) {
    if (!session.token) use(data.offered);
  } else if (session.token && session.token !== data.refused) {
    tabs.postMessage({ offered: session.token });
  }
};
if (!session.token) tabs.postMessage({});
