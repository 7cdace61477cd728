// Activates the extension in the folder given, with `pipec.path` as given, and prints the errors that it shows.
// VS Code is stood in for by an object that has every property and takes every call.

const Module = require("node:module");

const [folder, program] = process.argv.slice(2);
const anything = new Proxy(class {}, { get: (target, key) => (key === "prototype" ? target.prototype : anything) });
const nothing = () => {};
const known = {
  commands: { registerCommand: nothing },
  window: { createOutputChannel: nothing, showErrorMessage: (message) => console.log(message) },
  workspace: {
    onDidChangeConfiguration: nothing,
    getConfiguration: () => ({ get: () => program }),
  },
};
const vscode = new Proxy(known, { get: (target, key) => target[key] ?? anything });

const load = Module._load;
Module._load = (request, ...rest) => (request === "vscode" ? vscode : load(request, ...rest));
require(folder).activate({ subscriptions: [] });
