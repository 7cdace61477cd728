import { attachViewer } from "./viewer.js";

attachViewer(/** @type {HTMLElement} */ (document.querySelector(".viewer")));
