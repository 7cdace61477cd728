// Sends the server the unsaved text of files in other languages, since any may be a template, a script or a module.
// A rename would otherwise edit such a buffer at the positions that its file has on disk.
//
// They are not in the client's selector, which would also make pipec their formatter.

const vscode = require("vscode");

/**
 * @param {import("vscode-languageclient/node").LanguageClient} client
 * @returns {vscode.Disposable[]}
 */
exports.followUnsaved = (client) => {
  /** @type {Set<string>} */
  const sent = new Set();

  /**
   * @param {string} method
   * @param {object} params
   */
  const notify = (method, params) => void client.sendNotification(`textDocument/${method}`, params).catch(() => {});

  /** @param {vscode.TextDocument} document */
  function close(document) {
    const uri = document.uri.toString();
    if (sent.delete(uri)) notify("didClose", { textDocument: { uri } });
  }

  /** @param {vscode.TextDocument} document */
  function update(document) {
    const { languageId, version } = document;
    const uri = document.uri.toString();
    if (document.uri.scheme !== "file" || languageId === "pipe" || !document.isDirty) {
      close(document);
    } else if (sent.has(uri)) {
      notify("didChange", { textDocument: { uri, version }, contentChanges: [{ text: document.getText() }] });
    } else {
      sent.add(uri);
      notify("didOpen", { textDocument: { uri, languageId, version, text: document.getText() } });
    }
  }

  vscode.workspace.textDocuments.forEach(update);
  return [
    vscode.workspace.onDidOpenTextDocument(update),
    vscode.workspace.onDidChangeTextDocument((change) => update(change.document)),
    vscode.workspace.onDidSaveTextDocument(close),
    vscode.workspace.onDidCloseTextDocument(close),
    // The client starts a server that has died again, and that one knows none of them.
    client.onDidChangeState(() => {
      sent.clear();
      if (client.isRunning()) vscode.workspace.textDocuments.forEach(update);
    }),
  ];
};
