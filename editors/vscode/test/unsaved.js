// Edits and saves a template in a stand-in for VS Code, and prints what the server is told.

const Module = require("node:module");

const document = (path, languageId, text) => ({
  uri: { scheme: "file", toString: () => path },
  languageId,
  version: 1,
  isDirty: true,
  getText: () => text,
});
const listeners = {};
const textDocuments = [
  document("a.j2", "jinja", "Dear"),
  document("main.pipe", "pipe", ""),
  { ...document("saved.py", "python", ""), isDirty: false },
];
const get = (known, key) => known[key] ?? ((call) => (listeners[key] = call));
const workspace = new Proxy({ textDocuments }, { get });

const load = Module._load;
Module._load = (request, ...rest) => (request === "vscode" ? { workspace } : load(request, ...rest));
require("../unsaved").followUnsaved({
  sendNotification: async (method, params) => console.log(JSON.stringify([method, params])),
  onDidChangeState: () => {},
});
listeners.onDidChangeTextDocument({ document: { ...document("a.j2", "jinja", "Dear you"), version: 2 } });
listeners.onDidSaveTextDocument(textDocuments[0]);
