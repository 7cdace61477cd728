// A run's files, as downloads.
import { download, withQuery } from "../model/http.js";
import { files, runPath } from "../model/resources.js";
import { actionButton, faint, pager, progress } from "../ui/components.js";
import { h, redraw } from "../ui/dom.js";
import { size } from "../ui/format.js";

/** @import { Child } from "../ui/dom.js" */
/** @import { RunFile } from "../model/replies.js" */

const PAGE_SIZE = 20;

/** @type {Map<string, number>} Where each list's page begins. */
const offsets = new Map();

/**
 * The files of a step, or those that one of the run's outputs names. Gives null if there are none.
 * @type {(run: string, of: { step: string } | { output: string }) => Child}
 */
export function fileList(run, of) {
  const key = withQuery(run, of), page = { offset: offsets.get(key) ?? 0, limit: PAGE_SIZE };
  const { data } = files(run, { ...of, ...page });
  /** @param {number} offset */
  function turn(offset) {
    offsets.set(key, offset);
    redraw();
  }
  /** @param {RunFile} file */
  function item({ name, path, size: bytes }) {
    const address = withQuery(`${runPath(run)}/file`, { name: path }), saved = path.slice(path.lastIndexOf("/") + 1);
    return h("li", { key: path }, downloadButton(name, address, saved, bytes), faint(size(bytes)));
  }
  if (!data?.total) return null;
  return [h("ul", { class: "files" }, data.files.map(item)), pager("files", { ...page, total: data.total }, turn)];
}

/** @type {(label: string, address: string, name: string, bytes?: number) => Child} */
export function downloadButton(label, address, name, bytes) {
  /** @type {import("../ui/actions.js").Work} */
  function save(tell) {
    const stop = new AbortController(), cancel = () => stop.abort();
    /** @param {number} count */
    const received = (count) => bytes && count < bytes && tell({ text: size(count), fraction: count / bytes, cancel });
    return download(address, name, received, stop.signal);
  }
  const looks = bytes !== undefined && "link";
  return [actionButton(address, label, save, { icon: "download", class: looks }), progress(address)];
}
