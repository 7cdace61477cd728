// Sending the files that were picked in a form. Each is sent once, however often the form is.
import { call, upload } from "../model/http.js";
import { size } from "../ui/format.js";

/** @import { Progress } from "../ui/actions.js" */
/** @import { Reading } from "./reading.js" */

/**
 * Adds to the reading's mistakes each file that has changed since it was picked, or that the server has no room for.
 * @param {Reading} reading
 */
export async function checkPicked(reading) {
  const waiting = unsent(reading);
  const limits = waiting.length ? await call("GET", "/uploads/room") : {};
  for (const { field, file } of waiting) {
    const room = Math.min(limits.largest, limits.left);
    if (file.size > room) {
      const advice = "Put it in a served folder and give its path";
      const limit = room === limits.largest ? `an upload may be ${size(room)}` : `there is room for ${size(room)}`;
      reading.mistakes.set(field.path, `${file.name} is ${size(file.size)}, and ${limit}. ${advice}.`);
    } else {
      limits.left -= file.size;
    }
  }
  for (const { field, file } of reading.picked) {
    if (await hasChanged(file)) reading.mistakes.set(field.path, pickAgain(file));
  }
}

/**
 * Gives whether there was anything to send.
 * @type {(reading: Reading, tell: (progress: Progress) => void) => Promise<boolean>}
 */
export async function sendPicked(reading, tell) {
  const waiting = unsent(reading), stop = new AbortController();
  for (const { field, file } of waiting) {
    /** @param {number} bytes */
    const sent = (bytes) => tell({
      text: `Uploading ${file.name}: ${size(bytes)} of ${size(file.size)}`,
      fraction: bytes / (file.size || 1),
      cancel: () => stop.abort(),
    });
    sent(0);
    const { path } = await upload(file, sent, stop.signal).catch(async (error) => {
      throw await hasChanged(file) ? new Error(pickAgain(file)) : error;
    });
    if (reading.draft.files.get(field.path) === file) reading.draft.set(`${field.path}#uploaded`, path);
  }
  tell({ text: "" });
  return waiting.length > 0;
}

/** @param {Reading} reading */
const unsent = ({ picked, draft }) => picked.filter(({ field }) => !draft.get(`${field.path}#uploaded`));

/**
 * A browser refuses to read a file that was saved or moved after it was picked.
 * @param {File} file
 */
const hasChanged = (file) => file.slice(-1).arrayBuffer().then(() => false, () => true);

/** @param {File} file */
const pickAgain = (file) => `${file.name} has changed or moved since you picked it. Pick it again.`;
