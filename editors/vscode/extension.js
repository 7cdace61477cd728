// Starts `pipec lsp`, and starts it again when the setting that names the program changes.

const { execFile } = require("node:child_process");
const { promisify } = require("node:util");
const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");
const { followUnsaved } = require("./unsaved");

/** @type {LanguageClient | undefined} */
let client;
/** @type {vscode.Disposable[]} */
let listeners = [];
let lastRestart = Promise.resolve();

/** @param {vscode.ExtensionContext} context */
exports.activate = (context) => {
  const outputChannel = vscode.window.createOutputChannel("pipec");
  // Restarts take turns, or two quick changes would leave two servers running.
  const restart = () => (lastRestart = lastRestart.then(stop).then(() => start(outputChannel)));
  context.subscriptions.push(
    outputChannel,
    vscode.commands.registerCommand("pipec.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("pipec.path") && restart()),
  );
  return restart();
};

exports.deactivate = () => lastRestart.then(stop);

/** @param {vscode.OutputChannel} outputChannel */
async function start(outputChannel) {
  const command = vscode.workspace.getConfiguration("pipec").get("path") || "pipec";
  const options = { cwd: vscode.workspace.workspaceFolders?.[0]?.uri.fsPath };
  try {
    // The client's own report of a missing program does not say what to do about it.
    await promisify(execFile)(command, ["--version"], { ...options, timeout: 30_000 });
    client = new LanguageClient(
      "pipec",
      { command, args: ["lsp"], options },
      {
        documentSelector: ["file", "untitled"].map((scheme) => ({ language: "pipe", scheme })),
        outputChannel,
      },
    );
    await client.start();
    listeners = followUnsaved(client);
  } catch (error) {
    const { code, message } = /** @type {NodeJS.ErrnoException} */ (error);
    void offerSettings(code === "ENOENT" ? `"${command}" was not found` : message.trim());
  }
}

async function stop() {
  const stopping = client;
  client = undefined;
  listeners.splice(0).forEach((each) => each.dispose());
  // A server that has died or hangs must not prevent the next one.
  await stopping?.dispose().catch(() => {});
}

/** @param {string} cause */
async function offerSettings(cause) {
  const message = `The pipec language server did not start: ${cause}. Install pipec, or set pipec.path to its path.`;
  if (await vscode.window.showErrorMessage(message, "Open settings")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "pipec.path");
  }
}
