// Asking for the token.
import { connect, session, tokenIn } from "../model/session.js";
import { notice } from "../ui/components.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

const REFUSED = "The server does not accept that token. It makes a new one at each start. What you typed is kept.";

export function connectView() {
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  function onsubmit(event) {
    event.preventDefault();
    connect(tokenIn(event.target.token.value));
  }
  /** @param {HTMLInputElement} input */
  const drawn = (input) => document.activeElement === document.body && input.focus();
  return h("main", { class: "connect" }, h("form", { "class": "card", "aria-label": "Connect", onsubmit },
    h("span", { class: "logo" }, icon("logo")),
    h("h1", {}, "Connect to pipec"),
    session.wasRefused && h("div", { role: "alert" }, notice("waiting", REFUSED)),
    h("div", { class: "field" },
      h("label", { for: "token" }, h("b", {}, "Address or token")),
      h("p", { class: "hint" }, "Paste the address that the server printed, or the value of PIPEC_TOKEN."),
      h("input", { id: "token", type: "password", required: true, autocomplete: "off", pattern: "[ -~]+", drawn })),
    h("button", { class: "primary" }, "Connect")));
}
